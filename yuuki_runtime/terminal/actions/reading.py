"""Ways to look at the transcript."""

import asyncio
from typing import TYPE_CHECKING

from yuuki_runtime.protocol.records import Message

if TYPE_CHECKING:
    from yuuki_runtime.terminal.app import Terminal

PAGE_RECORDS = 500


async def unfold(ui: "Terminal", _: str) -> None:
    ui.transcript.unfolded = not ui.transcript.unfolded
    ui.desk.toggled.clear()


async def tools_only(ui: "Terminal", _: str) -> None:
    ui.transcript.tools_only = not ui.transcript.tools_only


async def latest(ui: "Terminal", _: str) -> None:
    ui.desk.place = None


async def top(ui: "Terminal", _: str) -> None:
    desk = ui.desk
    while desk.session_id and await ui.client.load_older(desk.session_id, PAGE_RECORDS):
        pass
    # The last page's events are still in the feed.
    await asyncio.sleep(0)
    desk.place = (desk.outline.entries[0], 0) if desk.outline.entries else None


async def copy(ui: "Terminal", _: str) -> None:
    answers = (each for each in ui.desk.outline.newest_first(Message) if each.role == "assistant" and each.text)
    if answer := next(answers, None):
        ui.copy((await ui.client.whole(answer)).text)
    else:
        ui.say("There is no answer to copy.")
