"""Typing, sending and answering."""

import json
import re

from PIL import Image

from tests.support import steps
from yuuki_runtime.client.view import View
from yuuki_runtime.terminal.outline import Outline
from yuuki_runtime.terminal.tabs import SessionTab


async def test_keys_on_their_way_never_answer_an_approval(terminal, model, workspace):
    gate = model.holds(then=[steps.call("shell", command="touch made # \u202e\u200b")])
    async with terminal() as user:
        user.submit("Go")
        await user.sees("Working")
        gate.release()
        while not user.ui.card.asked:
            user.press("enter")
            await user.pilot.pause(0.02)
        user.press("enter", "down", "enter")
        user.type("y1 还在打字")
        await user.sees(r"touch made # \u202e\u200b", "tab to answer")
        assert user.ui.card.asked.status == "pending"

        user.press("tab")
        await user.sees("enter confirm")
        user.press("up", "enter")
        await user.sees("What should the model")
        model.says("Understood.")
        user.submit("别这样")
        await user.sees("Denied: 别这样", "Understood.")
        assert user.draft == "y1 还在打字"
    assert "别这样" in model.last.results[0]
    assert not (workspace / "made").exists()


async def test_a_wider_grant_is_shown_once_and_the_arrows_choose_how_long(terminal, model, workspace):
    model.calls("shell", command="mkdir a").calls("shell", command="mkdir -p b/c").says("Made.")
    async with terminal() as user:
        user.submit("Go")
        await user.sees("Allow for the session", "enter confirm")
        assert user.screen.count("mkdir *") == 1
        user.press("down", "down", "left")
        await user.sees("❯ Allow in every workspace")
        user.press("enter")
        await user.sees("Allowed in every workspace: mkdir *", "Made.")
    assert (workspace / "b/c").is_dir()


async def test_a_scope_a_long_approval_and_questions(terminal, model, workspace):
    content = "".join(f"line {number} {'x' * 3000}\n" for number in range(100))
    model.calls("write_file", path="a.txt", content=content).calls("write_file", path="a.txt", content="again")
    model.calls("ask_user", question="Which?", choices=["Red", "蓝色"]).calls("ask_user", question="Why?").says("Fine.")
    async with terminal() as user:
        user.submit("Go")
        await user.sees("Lines 1-", "enter confirm", without=["only part"])
        assert "line 99" in user.ui.card.asked.diff
        user.press("pagedown")
        await user.sees("Lines 6-")
        user.press("down", "enter")
        await user.sees("Dismiss", "蓝色", "enter confirm")
        user.press("down", "enter")
        await user.sees("Why?", "answered: 蓝色", "or type an answer")
        user.submit("因为")
        await user.sees("answered: 因为", "Fine.")
    assert (workspace / "a.txt").read_text() == "again"


async def test_steers_and_queued_prompts_come_back_to_the_draft(terminal, model):
    gate = model.holds(steps.text("First"))
    async with terminal() as user:
        user.submit("Go")
        await user.sees("First")
        user.submit("In French")
        await user.sees("steer: In French")
        model.holds(steps.text("Bonjour"))
        gate.release()
        await user.sees("❯ In French", "Bonjour")

        user.submit("steered")
        for text in "queued", "withdrawn":
            user.type(text)
            user.press("tab")
        await user.sees("steer: steered", "queued: queued", "queued: withdrawn")
        user.submit("/withdraw")
        await user.until(lambda: user.draft == "withdrawn")
        user.press("escape")
        await user.sees("Stopped", without=["Stopping…"])
        await user.sees("came back: steered", "came back: queued")
        assert user.draft == "withdrawn"
        for text in "steered", "queued":
            user.press("ctrl+c", "up")
            await user.until(lambda: user.draft == text)  # noqa: B023


def test_they_come_back_in_order_while_the_view_is_ahead_of_the_screen(host, model):
    model.holds(steps.text("First"))
    run_id = host.submit("Go")
    host.until_shown("message", text="First")
    host.request("run.steer", runId=run_id, text="steered", key="s")
    host.submit("queued", key="q")
    host.request("run.cancel", runId=run_id)
    host.ending(run_id)
    lines, ahead, behind = [line for line in host.lines if line["type"] in ("run", "steer")], View(), View()
    for line in lines:
        ahead.put(line)
    tab, returned = SessionTab(Outline(ahead), keys={"s", "q"}), []
    for line in lines:
        behind.put(line)
        tab.take(behind[line["id"]])
        returned += [record.text for record in tab.collect_handed_back()]
    assert returned == ["steered", "queued"]


async def test_pasting_editing_completing_and_recalling(terminal, model, workspace):
    (workspace / "登录页面.py").write_text("")
    (workspace / ".yuuki/commands").mkdir(parents=True)
    (workspace / ".yuuki/commands/greet.md").write_text("---\ndescription: Greets [b]you\n---\nGreet $ARGUMENTS")
    model.says("One.").says("Two.")
    async with terminal(mode="full") as user:
        user.paste("a\r\nb\r")
        user.type("cx")
        user.press("backspace")
        user.type("d 看@登录")
        await user.sees("❯ 登录页面.py")
        user.press("enter", "enter")
        await user.sees("One.", "Done")
        assert model.last.prompt.strip() == "a\nb\ncd 看@登录页面.py"

        user.type("/gre")
        await user.sees("❯ /greet", "Greets [b]you")
        user.press("enter")
        user.submit("Ann")
        await user.sees("Two.", without=["Working"])
        assert "Greet Ann" in model.last.prompt

        user.submit("!echo $((6 * 7))")
        await user.sees("You ran", "│ 42", without=["myself"])
        user.type("/he")
        user.press("ctrl+c", "up", "up", "up", "down")
        await user.until(lambda: user.draft == "!echo $((6 * 7))")
    async with terminal() as user:
        user.press("up")
        await user.until(lambda: user.draft == "/greet Ann")


async def test_a_dropped_image_is_attached_and_a_refused_prompt_is_not_lost(terminal, model, tmp_path):
    Image.new("RGB", (4, 4)).save(picture := tmp_path / "my shot.png")
    (broken := tmp_path / "broken.png").write_bytes(b"\0no image")
    async with terminal() as user:
        user.paste(str(broken))
        await user.sees("+ broken.png")
        user.submit("Look")
        await user.until(lambda: user.ui.remark and user.draft == "Look")
        assert "broken.png" in user.ui.remark[0]
        user.press("ctrl+c")
        user.submit("/detach")
        await user.sees(without=["+ broken.png"])

        model.says("A square.")
        user.paste(str(picture).replace(" ", "\\ "))
        await user.sees("+ my shot.png")
        user.submit("Look")
        await user.sees("A square.", "+ my shot.png")
    assert "data:image/png;base64" in json.dumps(model.last.messages)


async def test_a_small_screen_shows_the_command_first_and_allows_nothing_unseen(terminal, model, workspace):
    model.calls("shell", command="touch one").calls("shell", command="\n" * 6 + "touch two").says("Fine.")
    async with terminal() as user:
        await user.pilot.resize_terminal(40, 14)
        user.submit("Go")
        await user.sees("▌ $ touch one", "enter confirm")
        user.press("enter")
        await user.sees("pgdn to read it")
        user.press("enter")
        await user.sees("pgdn to read it", without=["Lines 1-"])
        assert not (workspace / "two").exists()
        user.press("pagedown")
        await user.sees("▌   touch two", "enter confirm")
        user.press("enter")
        await user.until((workspace / "two").exists)


async def test_an_unknown_command_stays_in_the_draft(terminal, model):
    model.says("A path.")
    async with terminal() as user:
        user.submit("/undoo")
        await user.sees("There is no command /undoo")
        assert (user.draft, user.ui.tab.session_id) == ("/undoo", None)
        user.press("ctrl+c")
        user.submit("/usr/bin/x fails")
        await user.sees("A path.", "Done")


async def test_a_command_is_called_by_any_name_that_a_run_accepts(terminal, model, workspace):
    (folder := workspace / ".claude/commands/git").mkdir(parents=True)
    (folder / "commit.md").write_text("Commit this: $ARGUMENTS\n")
    model.says("Committed.")
    async with terminal() as user:
        user.submit("/commit the fix")
        await user.sees("Committed.", "Done")


async def test_a_decision_stands_under_its_own_call(terminal, model):
    writes = (steps.call("write_file", path=name, content="") for name in ("first.txt", "second.txt"))
    model.responds(*writes, steps.call("shell", command="touch third")).says("Finished.")
    async with terminal() as user:
        user.submit("Go")
        for subject, keys in ("first.txt", ["enter"]), ("second.txt", ["up", "up", "enter"]), ("third", ["enter"]):
            await user.until(lambda: subject in str(user.ui.card.asked) and user.ui.card.listens())  # noqa: B023
            await user.sees("enter confirm")
            user.press(*keys)
        screen = await user.sees("Finished.")
    assert re.search(r"(?s)first.txt.*Allowed.*second.txt.*Denied.*third.*Allowed", screen)


async def test_an_approval_spells_out_hidden_characters_but_not_an_emoji_or_a_crlf_file(terminal, model, workspace):
    (workspace / "dos.txt").write_bytes(b"one\r\ntwo\r\n")
    model.calls("read_file", path="dos.txt").calls("edit_file", path="dos.txt", old_text="two", new_text="❤\ufe0f ok")
    model.calls("shell", command="touch a\u3164b\ufe0fc\U000e0100")
    async with terminal() as user:
        user.submit("Go")
        assert "\\" not in await user.sees("+ ❤\ufe0f ok", "enter confirm")
        user.press("enter")
        await user.sees(r"▌ $ touch a\u3164b\ufe0fc\U000e0100", without=["\u3164", "\U000e0100"])
