"""What is piped or redirected into `yuuki run` and the terminal UI."""

import io
import os
import subprocess

import pytest
from PIL import Image

from tests.support import PATIENCE

DIFF = "--- a/说明.md\n+++ b/说明.md\n-旧的\n+新的 $1\n"


def test_piped_and_redirected_input_is_added_to_the_task(cli, model, tmp_path):
    model.says("Fine.").says("Fine.")
    assert cli("run", "Review this", input=DIFF).stderr == ""
    (file := tmp_path / "change.diff").write_text(DIFF)
    with file.open() as stdin:
        assert cli.finish(cli.start("run", "Review this", stdin=stdin)).code == 0
    assert [request.prompt for request in model.requests] == [f"Review this\n\n{DIFF}"] * 2


def test_a_silent_pipe_is_left_with_a_note_but_a_slow_one_is_read_to_its_end(cli, model):
    model.says("Fine.").says("Fine.").says("Fine.")
    wanted, slow, silent = cli.start("run", "Wanted", "-"), cli.start("run", "Slow"), cli.start("run", "Silent")
    os.write(slow.stdin.fileno(), "先".encode()[:2])
    assert silent.wait(PATIENCE) == 0
    assert b"Nothing came on stdin for 3 s" in silent.stderr.read()
    assert b"Waiting for the end of stdin" in slow.stderr.readline()
    assert cli.finish(slow, "先".encode()[2:] + "后".encode()).code == 0
    assert cli.finish(wanted, b"late").stderr == ""
    assert [request.prompt for request in model.requests] == ["Silent", "Slow\n\n先后", "Wanted\n\nlate"]


def test_no_input_costs_no_wait(cli, model):
    with open(os.devnull, "w") as as_under_nohup:
        for options in {"stdin": subprocess.DEVNULL}, {"stdin": as_under_nohup}, {"preexec_fn": lambda: os.close(0)}:
            model.says("Hello")
            finished = cli.finish(cli.start("run", "Hi", **options))
            assert (finished.code, finished.stderr, model.last.prompt) == (0, "", "Hi")


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (b"\xef\xbb\xbf" + DIFF.replace("\n", "\r\n").encode(), DIFF),
        (b"-a\n+a\r\n", "-a\n+a\r\n"),
        ("\ufffd\ufffd 好".encode()[:-1], "\ufffd\ufffd \\xe5\\xa5"),
    ],
    ids=["saved on Windows", "a change of endings", "cut short"],
)
def test_input_is_read_as_it_was_meant(cli, model, given, meant):
    model.says("Fine.")
    assert cli("run", "Review", input=given).code == 0
    assert model.last.prompt == f"Review\n\n{meant}"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("title\n你好，世界\n".encode("gbk"), "Line 2 of stdin is not UTF-8"),
        (DIFF.encode("utf-16"), "UTF-16"),
        (b"\x7fELF\x02\x00\x00", "neither text nor an image"),
    ],
    ids=["GBK", "UTF-16", "binary"],
)
def test_input_that_is_no_text_is_refused_before_any_request(cli, model, given, cause):
    finished = cli("run", "Review", input=given)
    assert (finished.code, cause in finished.stderr, model.requests) == (2, True, [])


def test_endless_input_is_refused(cli):
    with open("/dev/zero") as endless:
        finished = cli.finish(cli.start("run", "Review", stdin=endless))
    assert (finished.code, "larger than 32 MiB" in finished.stderr) == (2, True)


def test_an_image_is_attached_and_its_recording_replays(cli, model, tmp_path):
    Image.new("RGB", (8, 8), "red").save(png := io.BytesIO(), "PNG")
    model.says("Red.")
    assert cli("run", "Which colour?", "--record", tmp_path / "take", input=png.getvalue()).code == 0
    assert "data:image/png;base64," in str(model.last.body)
    assert cli("replay", tmp_path / "take").code == 0


def test_input_is_neither_a_saved_prompt_nor_its_arguments(cli, model, workspace):
    (workspace / ".yuuki/commands").mkdir(parents=True)
    (workspace / ".yuuki/commands/review.md").write_text("Look for <$ARGUMENTS>.")
    model.says("Fine.").says("Fine.").says("Fine.")
    cli("run", "/review races", input=DIFF)
    assert model.last.prompt.startswith("Look for <races>.") and DIFF in model.last.prompt
    cli("run", "", input="/review races")
    assert "/review races" in model.last.prompt and "Look for" not in model.last.prompt
    cli("run", "/review", "-", input="races")
    assert model.last.prompt == "Look for <races>."


def piped_to_terminal(cli, text, *arguments):
    terminal = cli.on_terminal(*arguments, stdin=subprocess.PIPE)
    with terminal.process.stdin as pipe:
        pipe.write(text.encode())
    return terminal


def test_the_terminal_still_approves_and_the_input_is_no_answer(cli, model, workspace):
    model.calls("shell", command="touch made").says("Done.")
    terminal = piped_to_terminal(cli, "y\n", "run", "Apply this")
    terminal.expect("Allow?")
    terminal.type("n\n")
    assert (terminal.wait(), model.requests[0].prompt) == (0, "Apply this\n\ny\n")
    assert not (workspace / "made").exists()


@pytest.mark.parametrize("arguments", [["Explain this"], ["--mode", "full", "解释"], []])
def test_the_terminal_ui_attaches_it_and_takes_keys_from_the_terminal(cli, model, workspace, arguments):
    model.says("Explained.")
    terminal = piped_to_terminal(cli, "!touch made\n", *arguments)
    if not arguments:
        terminal.expect("stdin")
        terminal.type("Typed\r")
    terminal.expect("Done")
    terminal.type("\x04")
    assert terminal.wait() == 0
    assert model.last.prompt.startswith(arguments[-1] if arguments else "Typed")
    assert "!touch made" in model.last.prompt and not (workspace / "made").exists()


def test_a_mistyped_command_is_no_prompt(cli, model):
    for arguments in ["sesions"], ["sesions", "list"], ["--mode", "auto", "sessions"]:
        assert cli.on_terminal(*arguments).wait() == 2
    assert model.requests == []


def test_a_first_prompt_that_is_a_shell_command_never_runs_the_input(cli, model, workspace):
    model.says("Explained.")
    terminal = piped_to_terminal(cli, "touch piped\n", "--mode", "full", "!echo $((6 * 7000))")
    terminal.expect("42000")
    terminal.type("Explain\r")
    terminal.expect("Done")
    assert "touch piped" in model.last.prompt and not (workspace / "piped").exists()
