"""What the UI draws for each case of the conformance kit, from top to bottom."""

import json

import pytest

from tests.protocol.conformance_kit import KIT
from tests.terminal.user import User
from yuuki_runtime.client import Client
from yuuki_runtime.client.links import SocketLink
from yuuki_runtime.protocol.results import Handshake
from yuuki_runtime.terminal.app import Terminal
from yuuki_runtime.terminal.drawing.lines import plain
from yuuki_runtime.terminal.tabs import SessionTabs

HELLO, NOTE = "❯ Say hello", "❯ Save a note"
GREETING = [HELLO, "▸ Thought: A greeting.", "Hello, 世界 👋", "and", "welcome.", "Done · 0s · 100 in · 10 out"]
# Each line of the transcript starts with its entry here.
DRAWN = {
    "streaming": GREETING,
    "still-streaming": [HELLO, "▸ Thought: A greeting.", "Hello, wor"],
    "retry": [HELLO, "", "Hello.", "Done"],
    "prompt-recalled": [HELLO, "Hello.", "Done"],
    "failure": [HELLO, "✗ The provider answered 401: Bad key.", "No key was sent."],
    "approval-pending": [NOTE, "○ Write note.md  new  +1  waiting"],
    "approval-allowed": [NOTE, "✓ Write note.md", "│    1 + hi", "↳ Allowed", "Saved.", "Done", "1 file"],
    "approval-denied": [NOTE, "✗ Write", "│ ", "↳ Denied: Not now", "I have left it.", "Done"],
    "steer-and-queue": [HELLO, "Hello.", "❯ In French", "Bonjour.", "Done", "❯ Now say goodbye", "Au revoir.", "Done"],
    "cancel-before-text": [HELLO, "■ Stopped"],
    "cancel-during-text": [HELLO, "Hello, wor", "(unfinished)", "■ Stopped"],
    "cancel-during-retry-wait": [HELLO, "", "■ Stopped"],
    "cancel-during-approval": [NOTE, "- Write note.md  not run", "│ ", "↳ Withdrawn", "■ Stop"],
    "cancel-during-command": [
        *("❯ Build it", "- Run echo begun; sleep 100  cancelled", "│ begun", "│ "),
        *("- Run echo never  not run", "│ ", "■ Stopped"),
    ],
    "cancel-with-text-waiting": [
        *(HELLO, "Hello", "(unfinished)", "Not sent: In French", "■ Stopped"),
        *("Not sent: Withdrawn", "Not sent: Handed back"),
    ],
    "reconnect": [HELLO, "Hello, world"],
    "history-pages": ["❯ Say One", "One.", "Done", "❯ Say Two", "Two.", "Done"],
    "unknown-outcome": [
        *("❯ Deploy it", "? Run sleep 100  unknown", "│ [Outcome unknown"),
        *("You said that it happened.", "■ Interrupted"),
    ],
    "hidden-characters": [NOTE, r"○ Write note\u202e.md"],
    "steer-if-busy": [HELLO, "Hello.", "❯ In French", "Bonjour.", "Done", "❯ Now say goodbye", "Au revoir.", "Done"],
    "run-retried": ["❯ What is here?", "✓ List .", "✗ The provider answered 402", "Top up", "It is empty.", "Done"],
    "attachment-handed-back": [HELLO, "Hello", "(unfinished)", "■ Stopped", "Not sent: Read this"],
    "silent-provider": [HELLO, "Hello.", "Done"],
    "future-types": [*GREETING, "- fly  orbiting"],
}


def test_every_case_is_listed():
    assert set(DRAWN) == {case.stem for case in (KIT / "cases").glob("*.jsonl")}


@pytest.mark.parametrize("name", DRAWN)
async def test_the_ui_draws_the_case(name, tmp_path):
    client = Client.spawn()
    client.runtime = Handshake(1, "0", [], {})
    tabs = SessionTabs(client, tmp_path)
    tabs.choices.model = "mock/scripted"
    tabs.by_session["s1"], tabs.current.session_id = tabs.current, "s1"
    link = SocketLink(client._mirror.receive)
    expected = json.loads((KIT / "cases" / f"{name}.view.json").read_bytes())["records"]
    async with Terminal(tabs).run_test(size=(400, 40)) as pilot:
        user = User(pilot)
        for line in (KIT / "cases" / f"{name}.jsonl").read_bytes().splitlines(keepends=True):
            link.feed(line[:9])
            link.feed(line[9:])
            await user.breathe()
            user.ui.draw()
        await pilot.pause()
        user.ui.draw()

        drawn = [text for row in user.ui.transcript.rows if (text := plain(row.line).strip())]
        notices = iter(record["text"] for record in expected if record["type"] == "notice")
        starts = [start or next(notices) for start in DRAWN[name]]
        assert [text[: len(start)] for text, start in zip(drawn, starts, strict=False)] == starts, drawn
        assert len(drawn) == len(starts), drawn
        in_order = [entry.record_id for entry in tabs.current.outline.entries if not entry.is_ending]
        assert in_order == [record["id"] for record in expected if record["type"] not in ("session", "run")]
        assert (user.ui.card.asked is not None) == (name in ("approval-pending", "hidden-characters"))
        # No prompt was sent from here, so none comes back.
        assert user.draft == ""
