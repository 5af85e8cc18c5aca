"""Sending and stopping prompts, what is attached to them, and answers to approvals and questions."""

import asyncio
import os
import uuid
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from yuuki_runtime.language import N_, _
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Approval, Question, Run
from yuuki_runtime.terminal.actions.sessions import require_session
from yuuki_runtime.terminal.clipboard import clipboard_image, dropped_images, read_attachment
from yuuki_runtime.terminal.drafts import DraftPrompt
from yuuki_runtime.terminal.drawing.styles import WARNING
from yuuki_runtime.terminal.editor import edited
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.card import DENY, DENY_WITH_NOTE
from yuuki_runtime.terminal.widgets.sheet import Sheet

_TOO_LATE = N_("It was already settled.")


def send(ui: Ui, text: str, *, queue: bool) -> None:
    tab = ui.tab
    attachments = [] if text.startswith("!") else tab.attachments[:]
    del tab.attachments[: len(attachments)]
    tab.scroll = None
    ui.history.add(text)
    ui.tabs.send(tab, DraftPrompt(text, tuple(attachments)), queue=queue)


async def stop(ui: Ui, _argument: str) -> None:
    tab, ui.remark = ui.tab, None
    for prompt in ui.tabs.on_their_way(tab):
        ui.tabs.outbox.take_back(prompt.key)
    if run := tab.outline.active_run():
        tab.stopping = run.id
        ui.draw_soon()
        try:
            await ui.client.cancel(run.id)
        except YuukiError:
            tab.stopping = None
            raise


async def retry(ui: Ui, _argument: str) -> None:
    ui.tab.scroll = None
    await ui.client.request("run.retry", sessionId=require_session(ui).id, key=uuid.uuid4().hex)


async def edit(ui: Ui, text: str) -> None:
    ui.composer.append(text)
    tab, before, failure = ui.tab, ui.tab.draft, None
    ui.tabs.save()
    with ui.suspend():
        # Textual would not take the screen back after an exception.
        try:
            text = await edited(before)
        except YuukiError as error:
            failure = error
    ui.card.hold()
    if failure:
        raise failure
    if tab is not ui.tab or tab.draft != before:
        ui.hand_back(ui.tab, DraftPrompt(text))
    else:
        ui.composer.put(text)


async def withdraw(ui: Ui, _argument: str) -> None:
    tab = ui.tab
    if on_their_way := ui.tabs.on_their_way(tab):
        return ui.tabs.outbox.take_back(on_their_way[-1].key)
    if not (unsent := tab.outline.unsent()):
        return ui.say(_("Nothing is waiting to be sent."))
    if isinstance(last := unsent[-1], Run):
        await ui.client.cancel(last.id)
    else:
        await ui.client.request("steer.withdraw", steerId=last.id)
    # It may have begun in the meantime.
    now = ui.client.view.line(last.id)
    if "withdrawn" not in (now["status"], now.get("reason")):
        return ui.say(_("It was too late to take it back."), WARNING)
    return await ui.tabs.take_back(tab, [last])


async def attach(ui: Ui, path: str) -> None:
    tab, title = ui.tab, _("Attach an image or a text file")
    if path := path or await ui.ask(Sheet(title, placeholder=_("Its path on this machine"))):
        path = next(iter(dropped_images(path)), os.path.expanduser(path.strip().removeprefix("@").strip('"')))
        tab.attachments.append(await asyncio.to_thread(read_attachment, Path(ui.tabs.in_force.workspace or "", path)))


async def attach_clipboard(ui: Ui, _argument: str) -> None:
    ui.tab.attachments.append(await asyncio.to_thread(clipboard_image))


def attach_dropped(ui: Ui, pasted: str) -> bool:
    paths = [] if ui.composer.text.startswith(("/", "!")) else dropped_images(pasted)
    for path in paths:
        ui.start(attach(ui, path))
    return bool(paths)


async def detach(ui: Ui, _argument: str) -> None:
    ui.tab.attachments.clear()


async def decide(ui: Ui, asked: Approval | Question, choice: Any) -> None:
    if isinstance(asked, Question):
        in_time = await ui.client.answer(asked.id, choice)
    elif choice in (DENY, DENY_WITH_NOTE):
        note = ""
        if choice == DENY_WITH_NOTE:
            note = await ui.ask(Sheet(_("Deny with a note"), placeholder=_("What should the model do instead?")))
        if note is None:
            return
        in_time = await ui.client.approve(asked.id, allow=False, note=note or None)
    elif not ui.card.seen:
        ui.card.page(5)
        return
    else:
        scope, wider = choice
        in_time = await ui.client.approve(asked.id, allow=True, scope=scope, wider=wider)
    if not in_time:
        ui.say(_TOO_LATE)


async def answer(ui: Ui, asked: Approval | Question, text: str) -> None:
    tab = ui.tab
    try:
        if not await ui.client.answer(asked.id, text):
            raise YuukiError("already_settled", _TOO_LATE)
    except YuukiError:
        ui.hand_back(tab, DraftPrompt(text))
        raise


async def read_whole(ui: Ui, asked: Approval | Question) -> None:
    """A person must be able to read all of what they approve."""
    whole = await ui.client.whole(asked)
    if ui.card.asked and ui.card.asked.id == asked.id and asked.cut:
        complete = all(cut.artifact_id for cut in (asked.cut, *asked.cut.also))
        ui.card.asked = replace(whole, cut=None) if complete else whole
