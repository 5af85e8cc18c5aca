import signal

import pytest

from tests.support import steps
from tests.support.waiting import eventually, is_gone, process_named_in


def test_bad_lines_are_refused_and_the_next_one_works(spawn_editor, workspace):
    editor = spawn_editor()
    assert editor.refused("session/list")["code"] == -32600
    assert editor.refused("initialize")["code"] == -32602
    editor.initialize()
    bad = [b"{", b"\xff", b"[" * 100_000, b"[1]", b"{}", b'{"id":[],"method":"x"}', b'{"id":0,"error":1}']
    editor.write(b"\r\n".join([*bad, b"", b'{"id":99,"result":{}}', b""]))
    editor.write(b'{"jsonrpc":"2.0","id":"big","params":"' + b"x" * (33 << 20) + b'"}\n')
    assert "32 MiB" in editor.answer("big")["error"]["message"]
    assert [line["error"]["code"] for line in editor.seen("answer", id=None)] == [-32700] * 3 + [-32600] * 4
    assert editor.refused("session/fork", sessionId="s", cwd=str(workspace))["code"] == -32601
    assert editor.refused("session/new", cwd=7)["code"] == -32602
    for cwd in "relative", str(workspace / "absent"):
        assert editor.refused("session/new", cwd=cwd, mcpServers=[])["code"] == -32602

    last = editor.send("session/list")
    editor.close_stdin()
    assert editor.result(last)["sessions"] == []
    assert editor.wait() == 0 and not editor.stderr


def test_a_stalled_reader_loses_nothing_and_a_flood_is_refused(editor, model):
    text = "".join(f"{number:>99}\n" for number in range(2400))
    gate = model.holds(steps.text(*steps.pieces(text, 100)), then=[steps.text("End.")])
    editor.pause_reading()
    turn = editor.submit("Talk")
    gate.wait_reached()
    flood = [editor.send("session/list") for _ in range(300)]
    gate.release()
    editor.resume_reading()
    assert editor.stop_reason(turn) == "end_turn" and editor.text() == f"{text}End."
    assert {editor.answer(each).get("error", {}).get("code") for each in flood} == {None, -32004}


@pytest.mark.parametrize("ending", ["stdin", "stdout", "signal"])
def test_every_child_goes_with_the_editor(editor, ending, model, workspace):
    editor.new_session("full")
    model.responds(
        steps.text("x" * 200_000 if ending == "signal" else "x"),
        steps.call("shell", command="echo $$ > pid; exec sleep 600"),
    )
    editor.pause_reading()
    editor.submit("Sleep")
    child = process_named_in(workspace / "pid")
    {"stdin": editor.close_stdin, "stdout": editor.close_stdout, "signal": editor.process.terminate}[ending]()
    eventually(lambda: editor.process.poll() is not None and is_gone(child), "both processes to go")
    assert editor.process.returncode == (128 + signal.SIGTERM if ending == "signal" else 0)
    editor.close_stdout()


@pytest.mark.parametrize(
    "params", [{"protocolVersion": 9}, {"protocolVersion": -1}, {"protocolVersion": 1, "clientCapabilities": "none"}]
)
def test_an_unusual_greeting_is_answered_with_our_version(spawn_editor, params):
    editor = spawn_editor()
    assert editor.request("initialize", **params)["protocolVersion"] == 1
    assert editor.request("session/list")["sessions"] == []
