"""Dictation, and the update check."""

import json

import pytest

from tests.client import speech_helper
from tests.client.helpers import runtime
from tests.support import steps
from yuuki_runtime import __version__


@pytest.fixture(autouse=True)
def script(home, tmp_path):
    home.set(speech={"helper": [*speech_helper.COMMAND, str(tmp_path)]})
    return tmp_path / "script"


async def test_the_transcript_joins_the_draft_in_which_it_began(terminal, model):
    model.says("Hello.")
    async with terminal() as user:
        user.submit("Hi")
        await user.sees("Hello.", "dictate with ctrl+s")
        user.type("Typed")
        user.press("ctrl+s")
        await user.sees("Recording", "你好 <b>so far</b>")
        first = user.ui.tab
        user.press("ctrl+n")
        await user.sees("Recording", without=["Hello."])
        user.submit("/dictate")
        await user.sees("The transcript is in the draft", without=["Recording", "Transcribing"])
        assert user.draft == ""
        user.ui.switch(first)
        assert user.draft == "Typed\n你好 from the microphone"


async def test_escape_cancels_the_dictation_and_not_the_run(terminal, model):
    gate = model.holds(then=[steps.text("Finished.")])
    async with terminal() as user:
        user.submit("Go")
        await user.sees("Working")
        user.press("ctrl+s")
        await user.sees("Recording")
        user.press("escape")
        await user.sees(without=["Recording", "Cancelling"])
        gate.release()
        await user.sees("Finished.")
        assert user.draft == ""


async def test_a_failure_silence_and_a_lost_runtime_each_end_it(terminal, script, workspace):
    async with terminal() as user:
        script.write_text("fail")
        user.press("ctrl+s")
        await user.sees("The microphone is not permitted.", "dictate with")
        script.write_text("silence")
        user.press("ctrl+s")
        await user.sees("Recording")
        user.press("ctrl+s")
        await user.sees("No speech was heard.", "dictate with")
        user.press("ctrl+s")
        await user.sees("Recording")
        runtime(workspace).kill()
        await user.sees("reconnected", "lost.", without=["Recording"])
        assert user.draft == ""


async def test_update_shows_the_result_or_why_there_is_none(terminal, home, tmp_path):
    manifest = tmp_path / "manifest.json"
    home.set(update_manifest=str(manifest))
    async with terminal() as user:
        user.submit("/update")
        await user.until(lambda: user.ui.remark and "manifest.json" in user.ui.remark[0])
        manifest.write_text(json.dumps({"version": "99.0.0", "url": "https://example.invalid/y", "notes": "Quicker."}))
        user.submit("/update")
        await user.sees("99.0.0", "https://example.invalid/y", "Quicker.")
        manifest.write_text(json.dumps({"version": __version__, "url": "https://example.invalid/y", "notes": "Old."}))
        user.submit("/update")
        await user.until(lambda: (said := user.ui.remark) and __version__ in said[0] and "99.0.0" not in said[0])
        await user.sees(without=["Old.", "Quicker."])
