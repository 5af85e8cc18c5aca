"""The real `yuuki`, on a real terminal."""

import contextlib
import re

import pytest

from tests.support import steps
from tests.support.waiting import eventually, is_gone
from tests.terminal.tmux import Tmux

pytestmark = pytest.mark.needs("tmux")


@pytest.fixture
def tmux(home, workspace, daemon):
    """The daemon is stopped afterwards, since an open UI would start it again."""
    with contextlib.closing(Tmux(home, workspace, (100, 50))) as server:
        yield server


def test_a_task_with_an_approval_a_cancel_a_resume_and_a_crash(tmux, model, workspace):
    model.calls("write_file", path="note.md", content="你好\n").says("**已保存。**")
    tmux.start()
    tmux.sees("Ask anything")
    tmux.submit("保存一条笔记")
    tmux.sees("+ 你好", "enter confirm")
    assert not (workspace / "note.md").exists()
    tmux.press("Enter")
    tmux.sees("  已保存。\n", "Done")
    assert (workspace / "note.md").read_text() == "你好\n"

    gate = model.holds(steps.text("Once upon"))
    tmux.submit("Tell a story")
    tmux.sees("Once upon", "Working")
    tmux.press("Escape")
    tmux.sees("(unfinished)", "Stopped")
    gate.wait_abandoned()

    runtime = tmux.runtime
    tmux.press("C-d")
    session_id = re.search(r"--resume (\w+)", tmux.sees("exit status 0"))[1]
    assert is_gone(runtime)
    tmux.start("--resume", session_id, "--mode", "full")
    tmux.sees("保存一条笔记", "已保存。", "Once upon", "Stopped", "full ·")

    model.calls("shell", command="touch begun; sleep 100")
    tmux.submit("Deploy")
    eventually((workspace / "begun").exists, "the command")
    tmux.type("half a thought")
    tmux.runtime.kill()
    tmux.sees("Signal 9 killed the runtime", "/settle", "Interrupted", "❯ half a thought")
    tmux.press("C-c")
    tmux.submit("/settle")
    tmux.sees("It did not happen")
    tmux.press("Enter")
    tmux.sees("You said that it happened.")
    model.says("Still here.")
    tmux.submit("Go on")
    tmux.sees("Still here.")


def test_no_escape_of_a_models_reaches_the_terminal(cli, model):
    hostile = (
        "\x1b]0;title\x07\x1b]8;;http://a.test\x1b\\x\x1b]52;c;aGk=\x07\x9b8m &#x202e; [link=http://b.test]y[/link]"
    )
    model.responds(steps.reasoning(hostile), steps.text(f"{hostile} [z](http://c.test)\n```\n{hostile}\n```\nTheEnd"))
    terminal = cli.on_terminal()
    terminal.expect("sk anything")
    terminal.type("Talk\r")
    terminal.expect("Done")
    terminal.type("\x04")
    assert terminal.wait() == 0
    assert "[link=http://b.test]y[/link]" in terminal.output
    assert not re.search("\x1b](0|8|52);|\x9b|\u202e|\x07.*TheEnd", terminal.output)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--resume", "nothing"], "no session"), (["--continue"], "no session to"), (["--", "./absent"], "absent")],
)
def test_a_start_that_cannot_work_says_why_and_leaves_the_screen_alone(cli, arguments, cause):
    terminal = cli.on_terminal(*arguments)
    assert terminal.wait() in (1, 2)
    assert cause in terminal.output
    assert "\x1b" not in terminal.output


def test_under_the_daemon_a_run_outlives_the_ui(tmux, model):
    gate = model.holds(steps.text("Before"), then=[steps.text(" and after.")])
    tmux.start("--daemon")
    tmux.sees("Ask anything")
    tmux.submit("Go")
    tmux.sees("Before")
    tmux.press("C-d")
    tmux.sees("yuuki --daemon --resume", "exit status 0")
    gate.release()
    tmux.start("--daemon", "--continue")
    tmux.sees("Before and after.", "Done")


def test_a_paste_with_escapes_stays_in_the_draft(tmux):
    tmux.start()
    tmux.sees("Ask anything")
    tmux("set-buffer", "log:\n\x1b[31mERROR\x1b[0m one\ntwo\n!touch x\nend")
    tmux("paste-buffer", "-p")
    assert "─\n ❯ log:\n" in tmux.sees("ERROR", "   two\n   !touch x\n   end")


def test_changes_are_reviewed_and_a_ticked_file_is_undone(tmux, model, workspace):
    model.calls("write_file", path="a.md", content="一\n").calls("write_file", path="b.md", content="二\n").says("OK")
    tmux.start("--mode", "auto")
    tmux.sees("Ask anything")
    tmux.submit("Write")
    tmux.sees("Done")
    tmux.submit("/diff")
    tmux.sees("Whole session", "2 files changed", "1 + 一")
    tmux.press("Tab")
    tmux.sees("From the last run on", "2 files changed")
    tmux.press("Space", "Down")
    tmux.sees("[ ] A a.md", "1 + 二", "undo 1 ticked")
    tmux.type("u")
    tmux.sees("remove      b.md")
    tmux.press("Enter")
    tmux.sees("removed     b.md", "Ask anything")
    assert [path.name for path in workspace.iterdir()] == ["a.md"]


def test_it_outlasts_the_daemon_with_its_queue_and_goes_back(tmux, model, workspace, daemon):
    (workspace / "req.txt").write_text("attached words")
    model.holds(steps.text("Busy"))
    daemon("start")
    tmux.start()
    tmux.sees("Ask anything")
    tmux.submit("Go")
    tmux.sees("Busy")
    tmux.submit("/attach req.txt")
    tmux.sees("+ req.txt")
    tmux.submit("Later")
    tmux.sees("queued: Later + req.txt")
    daemon.stop()
    screen = tmux.sees("❯ Later", "+ req.txt", "Not sent: Later", "a runtime of its own")
    assert "reconnected" not in screen

    own = tmux.runtime
    daemon("start")
    model.holds(steps.text("Reading"))
    tmux.press("Enter")
    assert "Not sent" not in tmux.sees("Reading", "now works in the daemon")
    assert is_gone(own)
    assert daemon("status")["runs"] == 1


def test_it_does_not_leave_its_own_work_for_the_daemon(tmux, model, daemon):
    gate = model.holds(steps.text("Before"), then=[steps.text(" and after.")])
    model.says("Steered.")
    tmux.start()
    tmux.sees("Ask anything")
    tmux.submit("Go")
    tmux.sees("Before")
    daemon("start")
    tmux.submit("More")
    tmux.sees("steer: More")
    gate.release()
    assert "daemon" not in tmux.sees("Before and after.", "Steered.", "Done")


def test_the_mode_and_the_daemons_end_are_in_chinese(tmux, daemon):
    tmux.environment |= {"LC_ALL": "", "LANG": "zh_CN.UTF-8", "LANGUAGE": "zh_CN"}
    tmux.start("--daemon", "--mode", "ask", "--reasoning", "max")
    tmux.sees("询问 ·", "(最高)")
    tmux.submit("/reasoning")
    tmux.sees("思考强度")
    tmux.press("Escape")
    daemon.process.kill()
    assert "The daemon" not in tmux.sees("守护进程", "重新连接")
