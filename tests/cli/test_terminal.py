"""`yuuki run` as a person sees it: on a terminal."""

import socket
import subprocess

import pytest

from tests.support import steps
from tests.support.waiting import PATIENCE

# Sets the window's title, clears the screen, hides text, and returns to the start of the line.
ESCAPES = ["\x1b]0;title\x07", "\x1b[2J", "\x9b8m", "\rover", "\x08"]
QUESTION = "Allow?"


def test_a_wider_grant_is_printed_once_and_takes_one_letter(cli, model, workspace):
    model.calls("shell", command="mkdir a").calls("shell", command="mkdir -p b/c").says("Made.")
    terminal = cli.on_terminal("run", "Go")
    terminal.expect(QUESTION)
    assert terminal.output.count("mkdir *") == 1
    terminal.type("w\n")
    assert terminal.wait() == 0 and (workspace / "b/c").is_dir()


def test_text_streams_to_a_terminal_and_appears_once(cli, model):
    gate = model.holds(steps.text("So far"), then=[steps.text(", so good.")])
    terminal = cli.on_terminal("run", "Talk")
    terminal.expect("So far")
    gate.release()
    assert terminal.wait() == 0
    assert terminal.output == "So far, so good.\r\n"


def test_a_person_sees_the_diff_or_the_command_and_decides(cli, model, workspace):
    model.calls("write_file", path="note.md", content="a new line\n")
    model.calls("shell", command="touch refused").calls("shell", command="touch unanswered").says("Done.")
    terminal = cli.on_terminal("run", "Do three things")
    for shown, answer in ("+a new line", "y"), ("touch refused", "not in this folder"), ("touch unanswered", ""):
        terminal.expect(shown)
        terminal.expect(QUESTION)
        terminal.type(answer + "\n")
    assert terminal.wait() == 0
    assert [path.name for path in workspace.iterdir()] == ["note.md"]
    assert "not in this folder" in model.last.results[1]


def test_what_was_typed_before_the_question_is_no_answer(cli, model, workspace):
    gate = model.holds(steps.text("Thinking"), then=[steps.call("shell", command="touch made")])
    model.says("Done.")
    terminal = cli.on_terminal("run", "Make it")
    terminal.expect("Thinking")
    terminal.type("yes\n")
    terminal.expect("yes")
    gate.release()
    terminal.expect(QUESTION)
    terminal.type("n\n")
    assert terminal.wait() == 0
    assert not (workspace / "made").exists()


def test_the_terminal_is_asked_even_when_stdin_carried_the_prompt(cli, model, workspace):
    model.calls("shell", command="touch made").says("Done.")
    terminal = cli.on_terminal("run", "Apply this", "-", stdin=subprocess.PIPE)
    terminal.process.stdin.write(b"y\n")
    terminal.process.stdin.close()
    terminal.expect(QUESTION)
    assert not (workspace / "made").exists()
    terminal.type("y\n")
    assert terminal.wait() == 0
    assert (workspace / "made").exists()


def test_ctrl_c_at_a_question_cancels_the_run(cli, model, workspace):
    model.calls("shell", command="touch made")
    terminal = cli.on_terminal("run", "Make it")
    terminal.expect(QUESTION)
    terminal.type("\x03")
    assert terminal.wait() == 130
    assert not (workspace / "made").exists()


def test_ctrl_d_at_a_question_means_that_nobody_will_answer(cli, model, workspace):
    model.calls("shell", command="touch one").calls("shell", command="touch two").says("I could not.")
    terminal = cli.on_terminal("run", "Make two")
    terminal.expect(QUESTION)
    terminal.type("\x04")
    assert terminal.wait() == 4
    assert not list(workspace.iterdir())


def test_escape_sequences_from_the_model_stay_inert(cli, model):
    text = "".join(ESCAPES)
    calls = [steps.call(text), steps.call("read_file", path=text), steps.call("write_file", path=text, content=text)]
    model.responds(steps.text(*text), *calls, steps.call("shell", command=f"touch '{text}'"))
    model.fails(400, text)
    terminal = cli.on_terminal("run", "Talk")
    for _ in range(2):
        terminal.expect(QUESTION)
        terminal.type("n\n")
    assert terminal.wait() == 1
    assert "title" in terminal.output
    assert not [escape for escape in ESCAPES if escape in terminal.output]


def test_no_task_on_a_terminal_is_bad_usage_and_not_a_wait(cli):
    assert cli.on_terminal("run").wait() == 2


@pytest.mark.parametrize(("key", "label"), [("\x03", "not run"), ("\x04", "denied")])
def test_what_follows_an_unanswered_question_has_its_own_line(cli, model, key, label):
    model.calls("shell", command="touch made").says("I could not.")
    terminal = cli.on_terminal("run", "Make it")
    terminal.expect("why not] ")
    terminal.type(key)
    terminal.wait()
    assert terminal.output.partition("why not] ")[2].removeprefix("^C").startswith(f"\r\n  {label}")


def test_the_question_says_what_each_answer_means(cli, model):
    model.calls("shell", command="mkdir a").says("Made.")
    terminal = cli.on_terminal("run", "Go")
    terminal.expect("s = for the session; p = for the project; u = in every workspace")
    terminal.expect("w = for the session; wp = for the project; wu = in every workspace")
    terminal.expect("[y = once, n or Enter = no, or say why not] ")
    terminal.type("y\n")
    assert terminal.wait() == 0 and terminal.output.endswith("] y\r\nMade.\r\n")


def test_each_note_is_one_write_with_its_newline(cli, model):
    model.calls("write_file", path="note.md", content="a line\n").says("Done.")
    # Datagrams keep writes apart.
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    with ours, theirs:
        streams = {"stdin": subprocess.DEVNULL, "stderr": theirs}
        process = cli.start("run", "Go", "--mode", "auto", env={"PYTHONUNBUFFERED": "1"}, **streams)
        assert process.wait(PATIENCE) == 0
        theirs.send(b"end")
        writes = [*filter(None, iter(lambda: ours.recv(4096), b"end"))]
    assert writes == ["→ Write note.md\n".encode(), b"1 file changed, +1 -0\n"]


@pytest.mark.parametrize("columns", [60, 80, 100])
@pytest.mark.parametrize("command", ["models", "key list"])
def test_a_table_fits_the_terminal_and_keeps_every_word(cli, command, columns):
    terminal = cli.on_terminal(*command.split(), env={"COLUMNS": str(columns)})
    assert terminal.wait() == 0
    assert max(map(len, terminal.output.splitlines())) <= columns
    assert terminal.output.split() == cli(*command.split()).stdout.split()
