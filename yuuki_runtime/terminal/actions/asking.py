"""Answers to approvals and questions."""

from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Approval, Question
from yuuki_runtime.terminal.widgets.card import DENY, DENY_WITH_NOTE
from yuuki_runtime.terminal.widgets.sheet import Sheet

if TYPE_CHECKING:
    from yuuki_runtime.terminal.app import Terminal

_TOO_LATE = "It was already settled."


async def decide(ui: "Terminal", asked: Approval | Question, choice: Any) -> None:
    if isinstance(asked, Question):
        in_time = await ui.client.answer(asked.id, choice)
    elif choice in (DENY, DENY_WITH_NOTE):
        note = ""
        if choice == DENY_WITH_NOTE:
            note = await ui.ask(Sheet("Deny with a note", placeholder="What should the model do instead?"))
        if note is None:
            return
        in_time = await ui.client.approve(asked.id, allow=False, note=note or None)
    elif not ui.card.seen:
        ui.card.page(5)
        return
    else:
        in_time = await ui.client.approve(asked.id, allow=True, scope=choice)
    if not in_time:
        ui.say(_TOO_LATE)


async def answer(ui: "Terminal", asked: Approval | Question, text: str) -> None:
    desk = ui.desk
    try:
        if not await ui.client.answer(asked.id, text):
            raise YuukiError("already_settled", _TOO_LATE)
    except YuukiError:
        ui.hand_back(desk, text)
        raise


async def read_whole(ui: "Terminal", asked: Approval | Question) -> None:
    """A person must be able to read all of what they approve."""
    whole = await ui.client.whole(asked)
    if ui.card.asked and ui.card.asked.id == asked.id and asked.cut:
        complete = all(cut.artifact_id for cut in (asked.cut, *asked.cut.also))
        ui.card.asked = replace(whole, cut=None) if complete else whole
