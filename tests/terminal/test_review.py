"""`/diff` and `/undo`."""

import pytest
from textual.events import MouseScrollDown, MouseScrollUp

from tests.support import steps
from tests.support.git import commit, git
from yuuki_runtime.protocol.records import Run
from yuuki_runtime.terminal.drawing import code

APP = "def greet(name):\n    return 'hi'\n"


@pytest.fixture
def project(workspace):
    git(workspace, "init", "-q")
    commit(workspace, {"app.py": APP, "old.txt": "gone\n"})
    return workspace


def writes(model, files):
    model.responds(*(steps.call("write_file", path=path, content=text) for path, text in files.items()))
    model.says("Written.")


async def run(user, prompt):
    user.submit(prompt)
    await user.sees(f"❯ {prompt}")
    await user.until(lambda: "Done ·" in user.screen.rpartition(f"❯ {prompt}")[2])


async def test_changes_are_read_by_span_and_one_file_is_undone(terminal, model, project):
    model.calls("shell", command="sed -i.bak s/hi/hello/ app.py && rm app.py.bak old.txt")
    model.says("Edited.")
    writes(model, {"文档/[bold]说明.md": "# 你好\n\x1b[31m[red]红[/red]\n"})
    async with terminal(mode="auto", size=(80, 24)) as user:
        await run(user, "Edit")
        await user.sees("2 files changed, +1 −2 · /diff to review")
        await run(user, "Document")
        user.submit("/diff")
        await user.sees(
            "Whole session",
            "3 files changed, +3 −2",
            "❯ [x] M app.py",
            "[x] D old.txt",
            "2 -     return 'hi'",
            "2 +     return 'hello'",
        )
        user.press("tab")
        await user.sees("1 file changed", "A 文档/[bold]说明.md", r"2 + \x1b[31m[red]红[/red]", without=["app.py"])
        user.press("tab")
        await user.sees("3 files changed")
        user.press("down", "x")
        await user.sees("1 file would go back.", "restore     old.txt")
        assert not (project / "old.txt").exists()
        user.press("enter")
        await user.sees("Undo of files", "restored    old.txt", "❯ Document")
    assert (project / "old.txt").read_text() == "gone\n"
    assert "hello" in (project / "app.py").read_text() and (project / "文档/[bold]说明.md").exists()


@pytest.mark.parametrize("ticked", [False, True])
async def test_what_the_user_saved_during_a_command_goes_only_if_ticked(terminal, model, project, ticked):
    model.responds(
        steps.call("write_file", path="a.md", content="agent\n"),
        steps.call("shell", command="touch ran; echo wait''ing; until grep -qs mine ./*.org; do sleep 0.05; done"),
    )
    model.says("Tested.")
    async with terminal(mode="auto") as user:
        user.submit("Test")
        await user.sees("│ waiting")
        (project / "notes.org").write_text("mine\n")
        await user.sees("Done ·")
        user.submit("/undo")
        await user.sees("[x] A a.md", "[ ] A ? notes.org", "1 marked ?")
        user.press("n")
        await user.sees("This may be your own work: it changed while a command ran", "1 + mine")
        user.press(*["space"] * ticked, "enter")
        await user.sees("remove      notes.org" if ticked else "keep        notes.org (it may be your own work)")
        user.press("enter")
        await user.sees("Undo of files and chat", "removed     notes.org" if ticked else "kept        notes.org")
        await user.until(lambda: user.draft == "Test")
    assert not (project / "a.md").exists() and (project / "notes.org").exists() != ticked


@pytest.mark.parametrize("way", [[], ["down"]], ids=["files and chat", "only files"])
async def test_a_change_after_the_preview_undoes_nothing_and_is_shown(terminal, model, workspace, way):
    writes(model, {"a.md": "a\n", "b.md": "b\n"})
    async with terminal(mode="auto") as user:
        await run(user, "Write")
        user.submit("/undo")
        await user.sees("2 files changed", "[x] A b.md")
        user.press("enter")
        await user.sees("remove      b.md", "Only files")
        (workspace / "b.md").write_text("mine\n")
        user.press(*way, "enter")
        await user.sees(
            "nothing was undone", "keep        b.md (someone else changed it too)", "❯ Only files" * len(way)
        )
        assert (workspace / "a.md").exists()
        user.press("enter")
        await user.sees("removed     a.md", "kept        b.md")
        assert ("Written." in user.screen) == bool(way)
    assert (workspace / "b.md").read_text() == "mine\n"


async def test_the_users_later_lines_stay_and_a_conflict_cannot_be_ticked(terminal, model, workspace):
    (hello := workspace / "hello.txt").write_text("hello\n")
    model.responds(
        steps.call("write_file", path="a.md", content="agent\n"),
        steps.call("edit_file", path="hello.txt", old_text="hello", new_text="hi"),
    )
    model.says("Written.")
    async with terminal(mode="auto") as user:
        await run(user, "Write")
        hello.write_text("hi\nmine\n")
        (workspace / "a.md").write_text("mine\n")
        user.submit("/undo")
        await user.sees("[x] M hello.txt", "A ! a.md", "Undo keeps this file", "1 marked !", without=["unless ticked"])
        user.press("space", "enter")
        await user.sees("restore     hello.txt", "keep        a.md")
        user.press("enter")
        await user.sees("Undo of files and chat", "restored    hello.txt")
        await user.until(lambda: user.draft == "Write")
        assert hello.read_text() == "hello\nmine\n"

        user.press("ctrl+c")
        user.submit("/undo")
        await user.sees("Undo “the undo”", "[x] M hello.txt")
        user.press("enter")
        await user.sees("restore     hello.txt")
        user.press("enter")
        await user.sees("Redo of files and chat")
    assert hello.read_text() == "hi\nmine\n"


async def test_with_no_file_ticked_only_the_chat_goes_back(terminal, model, workspace):
    writes(model, {"a.md": "a\n"})
    async with terminal(mode="auto") as user:
        await run(user, "Write")
        user.submit("/undo")
        await user.sees("1 file changed", "[x] A a.md")
        user.press("a", "enter")
        await user.sees("No file would change.", "❯ Only chat", without=["Only files"])
        user.press("enter")
        await user.sees("Undo of chat", without=["Written."])
        assert (workspace / "a.md").exists()

        user.press("ctrl+c")
        user.submit("/diff")
        await user.sees("1 file changed", "[x] A a.md")
        user.press("u")
        await user.sees("remove      a.md")
        user.press("enter")
        await user.sees("removed     a.md")


async def test_during_a_run_the_diff_is_read_and_undo_waits(terminal, model, workspace):
    model.calls("write_file", path="a.md", content="first\n")
    gate = model.holds(steps.text("Next"), then=[steps.call("write_file", path="b.md", content="second\n")])
    model.says("Written.")
    async with terminal(mode="auto") as user:
        user.submit("Write")
        await user.sees("Next")
        user.submit("/diff")
        await user.sees("1 + first", "A run is under way", without=["Loading"])
        user.press("u")
        await user.sees("Undo has to wait for the run")
        gate.release()
        await user.sees("2 files changed", "[x] A b.md", without=["has to wait", "under way"])
        user.press("escape")
        await user.sees("Written.", "Ask anything")


async def test_many_files_are_paged_and_a_long_diff_is_laid_out_as_it_is_read(terminal, model, project, monkeypatch):
    laid_out, lines = [], code._diff_lines
    monkeypatch.setattr(code, "_diff_lines", lambda row, *rest, **how: laid_out.append(row) or lines(row, *rest, **how))
    script = "seq 20000 | sed s/^/value_/ > a.py; printf '\\0' > b.bin; "
    script += "seq 199800 | split -l 100 -a 3 - f"
    model.calls("shell", command=script)
    model.says("Made.")
    async with terminal(mode="auto", size=(130, 30)) as user:
        await run(user, "Make")
        user.submit("/diff")
        await user.sees("2,000 files changed", "1/2,000", "    1 + value_1", "↓ more", without=["not the whole"])
        user.press("end")
        await user.sees("20000 + value_20000", without=["↓ more"])
        user.press("down")
        await user.sees("There is no diff: it is not text.")
        user.press("up", "up")
        await user.sees("2,000/2,000", "fcyv  added")
    assert len(laid_out) < 1500


async def test_keys_and_the_wheel_move_through_a_diff(terminal, model):
    writes(model, {"a.md": "".join(f"line {number}.\n" for number in range(1, 501))})
    async with terminal(mode="auto", size=(80, 24)) as user:
        # The long diff pushes the prompt off the screen, so `run` might never see it.
        user.submit("Write")
        await user.sees("Done ·")
        user.submit("/diff")
        await user.sees("Whole session", "a.md  added", "line 1.", "↓ more")
        user.press("j", "j")
        await user.sees("line 2.", without=["line 1."])
        for wheel, first in (MouseScrollDown, 4), (MouseScrollUp, 2):
            user.ui.post_message(wheel(None, 9, 9, 0, 0, 0, False, False, False))
            await user.sees(f"line {first}.", without=[f"line {first - 1}."])
        # Past the end of the first block that is laid out.
        user.press(*["pagedown"] * 20, *["pageup"] * 20)
        await user.pilot.pause()
        await user.sees("line 2.", without=["line 1."])
        user.press("end", "j")
        await user.sees("line 500.", without=["↓ more"])
        user.press("k")
        await user.sees("line 499.", "↓ more", without=["line 500."])
        user.press("home")
        await user.sees("a.md  added", "line 1.")


async def test_a_tiny_window_still_shows_the_file_and_its_diff(terminal, model):
    writes(model, {"很长的文件夹名字/另一个文件夹/说明.md": "一\n二\n三\n"})
    async with terminal(mode="auto") as user:
        await run(user, "Write")
        user.submit("/diff")
        await user.sees("3 + 三")
        for size in (1, 1), (8, 3), (24, 6):
            await user.pilot.resize_terminal(*size)
        user.press("end")
        await user.sees("说明.md", "3 + 三", "esc back")


async def test_a_list_that_may_lack_changes_says_so(terminal, model):
    model.calls("shell", command="sleep 60", background=True)
    model.says("Started.")
    async with terminal(mode="auto") as user:
        await run(user, "Serve")
        user.submit("/diff")
        await user.sees("No change is known.", "may lack some changes")
        user.press("i")
        await user.sees("sleep 60 (it ran in the background)")


async def test_undoing_a_retry_leaves_the_draft_empty(terminal, model):
    model.fails(400, "Broken.").says("Mended.")
    async with terminal() as user:
        user.submit("Work")
        await user.sees("Broken.")
        user.submit("/retry")
        await user.sees("Done ·")
        await user.ui.tabs.take_back(user.ui.tab, [next(user.ui.tab.outline.newest_first(Run))])
        assert (user.draft, user.ui.tab.returned) == ("", [])
