"""Lines in and lines out: whatever arrives, the stream stays one valid event to a line."""

import json

import pytest

from tests.support import steps

pytestmark = pytest.mark.every_transport

SEPARATORS = "a\u2028b\u2029c\x85d"
WIDE = "中文😀"


def line(**command):
    return json.dumps(command, ensure_ascii=False).encode() + b"\n"


def test_bootstrap_announces_the_protocol_and_its_limits(host, model):
    result = host.request("bootstrap", protocol=1)
    assert result["protocol"] == 1
    assert result["limits"]["inputLineBytes"] == 32 << 20
    assert result["limits"]["outputLineBytes"] == 1 << 20
    assert {"version", "capabilities"} <= result.keys()
    assert not model.requests


def test_unicode_line_separators_pass_through_unchanged(host, model):
    model.says(SEPARATORS)
    host.new_session(title=SEPARATORS)
    host.run(SEPARATORS)
    assert host.only("session")["title"] == SEPARATORS
    assert model.last.prompt == SEPARATORS
    assert [message["text"] for message in host.records("message")] == [SEPARATORS, SEPARATORS]


def test_two_commands_in_one_write_both_run_even_if_one_is_huge(host, model):
    prompt = "word " * 1_000_000
    model.says("Read it.")
    host.write(line(op="session.new", id="first") + line(op="run.start", id="second", text=prompt))
    started = host.answer("second")["result"]
    assert started["sessionId"] == host.answer("first")["result"]["sessionId"]
    assert host.ending(started["runId"])["status"] == "completed"
    assert model.last.prompt == prompt


def test_an_oversize_line_gets_one_error_and_the_next_line_works(host):
    limit = host.request("bootstrap")["limits"]["inputLineBytes"]
    host.write(line(op="run.start", id="big", text="x" * (limit + (1 << 20))) + line(op="bootstrap", id="next"))
    assert host.answer("next")["type"] == "reply"
    assert [error["code"] for error in host.seen("error")] == ["line_too_long"]


def test_each_bad_line_gets_one_typed_error_and_the_next_works(host):
    cases = [
        (b"null", None, "invalid_command"),
        (b"[]", None, "invalid_command"),
        (b'{"id":', None, "invalid_json"),
        (b'{"op":"bootstrap","client":"\xff\xfe"}', None, "invalid_json"),
        (b'{"id":"no-op"}', "no-op", "invalid_command"),
        (b'{"op":"fly","id":"unknown"}', "unknown", "unknown_op"),
        (b'{"op":"session.list","id":7,"colour":"red"}', 7, "invalid_command"),
        (b'{"op":"run.start","id":"type","text":5}', "type", "invalid_command"),
        (b'{"op":"run.start","id":"blank","text":" "}', "blank", "invalid_command"),
        (b'{"op":"session.new","id":"mode","mode":"reckless"}', "mode", "invalid_command"),
        (b'{"op":"session.list","id":"range","limit":-1}', "range", "invalid_command"),
        (b'{"op":"bootstrap","id":"version","protocol":99}', "version", "unsupported_protocol"),
    ]
    for data, command_id, code in cases:
        before = len(host.lines)
        host.write(data + b"\n")
        host.request("bootstrap")
        error, _ = host.lines[before:]
        assert (error["type"], error["id"], error["code"]) == ("error", command_id, code), data
    assert "Supported versions: 1" in host.answer("version")["message"]
    assert "colour" in host.answer(7)["message"]


def test_deeply_nested_json_is_an_error_and_not_a_crash(host):
    host.write(b'{"op":"bootstrap","client":' + b"[" * 100_000 + b"]" * 100_000 + b"}\n")
    host.request("bootstrap")
    assert len(host.seen("error")) == 1


def test_an_error_about_a_huge_value_still_fits_a_line(host):
    huge = "x" * (2 << 20)
    for command in {"op": huge}, {"op": "session.open", "sessionId": huge}, {"op": "bootstrap", huge: 1}:
        host.write(line(**command))
    host.write(line(op="bootstrap", id=huge))
    host.request("bootstrap")
    assert len(host.lines) == 5


def test_blank_lines_crlf_and_a_last_line_without_an_ending_are_accepted(host):
    host.write(b'\n\r\n  \n{"op":"bootstrap","id":"crlf"}\r\n{"op":"bootstrap"}\n{"op":"bootstrap","id":"last"}')
    host.close_stdin()
    assert host.wait() == 0
    assert [(x["type"], x["id"]) for x in host.lines] == [("reply", "crlf"), ("reply", None), ("reply", "last")]


@pytest.mark.stdio_only
def test_what_a_library_or_its_child_prints_stays_off_stdout(home, spawn_host, tmp_path):
    # Python imports sitecustomize by itself. This one makes noise at start-up, as the store opens, and at the exit.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def noise(when):\n"
        "    print(when, 'banner', flush=True)\n"
        "    os.write(1, f'{when} descriptor\\n'.encode())\n"
        "    os.system(f'echo {when} child')\n"
        "sys.addaudithook(lambda event, args: event == 'import' and args[0] == 'msgspec' and noise('start'))\n"
        "sys.addaudithook(lambda event, args: event == 'sqlite3.connect' and noise('store'))\n"
        "os._exit = lambda status, leave=os._exit: (noise('exit'), leave(status))\n"
    )
    host = spawn_host(env={"PYTHONPATH": f"{tmp_path}:{home.env['PYTHONPATH']}"})
    host.new_session()
    host.request("shutdown")
    assert host.wait() == 0
    noises = {f"{when} {how}" for when in ("start", "store", "exit") for how in ("banner", "descriptor", "child")}
    assert noises <= set(host.stderr.splitlines())


def test_characters_split_between_reads_arrive_whole_in_the_c_locale(spawn_host, model, workspace):
    host = spawn_host(env={"LC_ALL": "C", "LANG": None, "PYTHONCOERCECLOCALE": "0"})
    arguments = json.dumps({"path": "out.txt", "content": WIDE}, ensure_ascii=False)
    call = {"index": 0, "id": "a", "function": {"name": "write_file", "arguments": arguments}}
    model.replays(*steps.pieces(steps.chunk("tool_calls", content=WIDE, tool_calls=[call]), 1))
    model.calls(
        "shell",
        command=r"printf '\344\270'; sleep 0.1; printf '\255\346\226\207\360\237'; sleep 0.1; printf '\230\200'",
    )
    model.says("Done.")
    host.new_session(mode="full")
    command = line(op="run.start", id="split", text=WIDE)
    middle = command.index(WIDE.encode()) + 1
    host.write(line(op="bootstrap", id="sync") + command[:middle])
    host.answer("sync")
    host.write(command[middle:])
    host.ending(host.answer("split")["result"]["runId"])

    assert (workspace / "out.txt").read_bytes() == WIDE.encode()
    assert "\ufffd" not in json.dumps(host.lines, ensure_ascii=False)
    host.restart()
    host.open()
    assert [message["text"] for message in host.records("message")][:2] == [WIDE, WIDE]
    assert WIDE in host.only("tool", name="shell")["output"]


def test_a_lone_surrogate_becomes_a_replacement_character(host, model, workspace):
    model.responds(steps.text("out \ud83d"), steps.call("write_file", r'{"path": "a.txt", "content": "arg \ud83d"}'))
    model.says("Done.")
    host.new_session(mode="full")
    assert host.run("in \ud83d")["status"] == "completed"
    assert [message["text"] for message in host.records("message")][:2] == ["in \ufffd", "out \ufffd"]
    assert (workspace / "a.txt").read_text(encoding="utf-8") == "arg \ufffd"
    host.assert_usable()
