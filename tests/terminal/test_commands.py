"""The commands, the editor, the bell and the drafts of the real `yuuki`, under tmux."""

import contextlib
import re

import pytest

from tests.support import steps
from tests.support.waiting import eventually
from tests.terminal.tmux import Tmux

pytestmark = pytest.mark.needs("tmux")


@pytest.fixture
def tmux(home, workspace):
    with contextlib.closing(Tmux(home, workspace, (80, 40))) as server:
        yield server


def is_saved(home, text):
    with contextlib.suppress(FileNotFoundError):
        return any(text in path.read_text() for path in home.path.glob("terminal/*/drafts/*.json"))


def test_the_usual_commands(tmux, model, workspace):
    (workspace / "notes.md").write_text("")
    tmux.start()
    tmux.sees("Ask anything")
    tmux.submit("/reasoning high")
    tmux.sees("(high)")
    model.calls("shell", command="mkdir a").fails(400, "Broken.").says("Nothing found.")
    tmux.submit("/review")
    tmux.sees("Run this command?", "enter confirm")
    assert "Review code changes" in model.last.prompt
    tmux.press("Down", "Enter")
    tmux.sees("Broken.", "/retry")
    tmux.submit("/retry")
    tmux.sees("Nothing found.", "(high)")

    tmux.submit("/permissions")
    tmux.sees("Mode: ask", "Choose a grant")
    tmux.press("Down", "Enter")
    tmux.sees("Revoke this grant?", "❯ Revoke it")
    tmux.press("Enter")
    tmux.sees("No grant is in force")
    tmux.press("Escape")
    eventually(lambda: "No grant" not in tmux.sees(), "the sheet to close")
    tmux.submit("/clear")
    assert "Nothing found." not in tmux.sees("This is a new session", "all keys")

    # Each of these is found in another's name or description.
    tmux.type("/preview")
    tmux.sees("/undo")
    tmux.press("Enter")
    tmux.sees("There is no command /preview")
    tmux.press("C-c")
    model.says("No such file.")
    tmux.type("See @ts")
    tmux.sees("notes.md")
    tmux.press("Enter")
    tmux.sees("No such file.", "Done")
    assert model.last.prompt == "See @ts"

    tmux.submit("/resume Nothing found")
    tmux.sees("Sessions", "❯ /review")
    tmux.press("Enter")
    tmux.sees("Broken.")
    tmux.submit("/exit")
    tmux.sees("exit status 0")


def test_the_drafts_of_two_killed_terminals_return_apart_with_attachments(tmux, home, model, workspace):
    (workspace / "a.txt").write_text("attached words")
    killed = []
    for text in "!echo first", "第二份草稿":
        tmux.start()
        assert "first" not in tmux.sees("Ask anything")
        if killed:
            tmux.submit("/attach a.txt")
            tmux.sees("+ a.txt")
        tmux.type(text)
        eventually(lambda: is_saved(home, text), "the draft on disk")  # noqa: B023
        killed.append(tmux.runtime.parent())
    for process in killed:
        process.kill()
    tmux.sees("exit status 137")
    tmux.start()
    tmux.sees("❯ 第二份草稿", "+ a.txt", "came back: !echo first")
    assert not model.requests
    model.says("Read.")
    tmux.press("Enter")
    tmux.sees("Read.", "Done")
    assert "attached words" in model.last.prompt and "first" not in model.last.prompt
    tmux.press("C-d")
    tmux.sees("exit status 0")
    tmux.start("--continue")
    assert "came back" not in tmux.sees("Read.", "❯ !echo first")


def test_a_queued_prompt_comes_back_whole_after_quitting(tmux, model, workspace):
    (workspace / "a.txt").write_text("attached words")
    model.holds(steps.text("Busy"))
    tmux.start()
    tmux.sees("Ask anything")
    tmux.submit("Go")
    tmux.sees("Busy")
    tmux.submit("/attach a.txt")
    tmux.sees("+ a.txt")
    tmux.submit("Later")
    tmux.sees("queued: Later")
    tmux.press("C-d")
    tmux.sees("❯ Stop it and quit")
    tmux.press("Enter")
    tmux.sees("exit status 0")
    tmux.start("--continue")
    tmux.sees("❯ Later", "+ a.txt")


def test_a_run_goes_on_behind_the_editor_and_its_end_rings(tmux, model, workspace):
    (workspace / "edit me").write_text('echo editing; read line; printf "%s\\r\\n" "$line" >> "$1"')
    tmux.environment["VISUAL"] = "sh 'edit me'"
    first = model.holds(then=[steps.text(*["word "] * 200, "The end.")])
    tmux.start()
    tmux.sees("Ask anything")
    tmux.submit("Go")
    tmux.sees("Working")
    tmux.type("typed")
    tmux.press("C-g")
    tmux.sees("editing")
    first.release()
    tmux.submit("写的")
    tmux.sees("❯ typed\n   写的\n ─", "The end.", "Done")

    second = model.holds(then=[steps.text("Again.")])
    tmux.press("Enter")
    second.wait_reached()
    assert tmux("display", "-p", "#{window_bell_flag}") == "0\n"
    # The terminal says that it has lost the focus.
    tmux.type("\x1b[Ox")
    tmux.sees("❯ x")
    tmux.type("\x1b[O")
    second.release()
    eventually(lambda: tmux("display", "-p", "#{window_bell_flag}") == "1\n", "the bell")


def test_chinese_keeps_its_columns(tmux, model):
    tmux.environment |= {"LC_ALL": "", "LANG": "zh_CN.UTF-8", "LANGUAGE": "zh_CN"}
    model.calls("shell", command="mkdir a").says("好了。")
    tmux.start()
    tmux.sees("想做什么？", "全部按键")
    tmux.submit("建目录")
    tmux.sees("允许一次", "enter 确认")
    tmux.press("Enter")
    tmux.sees("好了。", "完成 · ", "已允许（一次）")
    tmux.submit("/help")
    tmux.sees("pgup pgdn    滚动", "点击、拖动   展开")


def test_the_context_and_the_mcp_servers_are_shown(tmux, workspace):
    (workspace / "AGENTS.md").write_text("Be kind.")
    (workspace / ".windsurfrules").write_text("Be brief.")
    tmux.start()
    tmux.sees("Ask anything")
    tmux.submit("/context")
    tmux.sees("System prompt", "Instructions in AGENTS.md", "All figures are estimates", ".windsurfrules")
    tmux.press("Escape")
    eventually(lambda: "System prompt" not in tmux.sees(), "the sheet to close")
    tmux.submit("/mcp")
    tmux.sees("No MCP server is set up")


def test_a_hidden_character_stands_out_from_an_escape_that_was_typed(tmux, model):
    model.calls("shell", command="mkdir 'a\u200b' 'b\\u200b'").calls("write_file", path="c", content="d\u200b e\\u200b")
    model.says("Made.")
    tmux.start()
    tmux.sees("Ask anything")
    tmux.submit("Go")
    for title, hidden, typed in ("Run this command?", "a", "b"), ("Make this change?", "d", "e"):
        tmux.sees(title, "enter confirm")
        styled = tmux("capture-pane", "-pe")
        assert re.search(rf"{hidden}(\x1b\[[\d;]*m)*\x1b\[(0;)?7m(\x1b\[[\d;]*m)*\\u200b", styled)
        assert rf"{typed}\u200b" in styled
        tmux.press("Enter")
    tmux.sees("Made.")


def test_a_session_that_is_deleted_elsewhere_takes_its_draft_along(tmux, home, host, cli):
    sessions = {text: host.new_session() for text in ("to be erased", "to be kept")}
    for text, session_id in sessions.items():
        tmux.start("--resume", session_id)
        tmux.sees("Ask anything")
        tmux.type(text)
        eventually(lambda: is_saved(home, text), "the draft on disk")  # noqa: B023
        tmux.runtime.parent().kill()
        tmux.sees("exit status 137")
    assert cli("sessions", "delete", sessions["to be erased"]).code == 0
    assert is_saved(home, "to be kept") and not is_saved(home, "to be erased")


def test_the_keys_that_quit_do_what_the_help_says(tmux):
    tmux.start()
    tmux.sees("Ask anything")
    tmux.submit("/help")
    tmux.sees("ctrl+q       Quit", "ctrl+d       Quit; in a draft, delete the next character")
    tmux.press("Escape")
    tmux.sees("Ask anything")
    tmux.type("draft!")
    tmux.press("C-d", "Left", "C-d")
    tmux.type("?")
    assert "draft?!" not in tmux.sees("❯ draft?")
    tmux.press("C-q")
    tmux.sees("exit status 0")
