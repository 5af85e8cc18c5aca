"""Sending, recalling and stopping prompts, and what is attached to them."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Run
from yuuki_runtime.terminal.actions import models
from yuuki_runtime.terminal.clipboard import clipboard_image, dropped_images, read_attachment
from yuuki_runtime.terminal.widgets.sheet import Sheet

if TYPE_CHECKING:
    from yuuki_runtime.terminal.app import Terminal

_PRESS_AGAIN = "Press ctrl+c again to quit."


def send(ui: "Terminal", text: str, *, queue: bool) -> None:
    desk = ui.desk
    attachments = [] if text.startswith("!") else desk.attachments[:]
    del desk.attachments[: len(attachments)]
    desk.place = None
    ui.history.add(text)

    async def deliver() -> None:
        try:
            await ui.desks.send(desk, text, attachments, queue=queue)
        except YuukiError as error:
            desk.attachments += attachments
            ui.hand_back(desk, text)
            if error.code != "no_model":
                raise
            await models.choose_model(ui, "")

    ui.start(deliver())


def recall(ui: "Terminal", back: int) -> None:
    async def load_and_retry(draft: str) -> None:
        await ui.history.load(ui.client, ui.desks.in_force.workspace, ui.desk.session_id)
        if ui.composer.text == draft:
            recall(ui, back)

    if (text := ui.history.step(ui.composer.text, back)) is not None:
        ui.composer.put(text)
        # Or it would take the arrow keys.
        ui.completion.close()
    elif back > 0 and not ui.history.loaded:
        ui.start(load_and_retry(ui.composer.text))


def interrupt(ui: "Terminal") -> None:
    """Ctrl+C cancels a dictation; or clears the draft, which the history keeps; or stops the run; or else quits."""
    if ui.dictation.active:
        ui.dictation.cancel()
    elif ui.composer.text:
        ui.history.add(ui.take_draft())
    elif ui.remark and ui.remark[0] == _PRESS_AGAIN:
        ui.call_later(ui.action_quit)
    elif (run := ui.desk.outline.active_run()) and ui.desk.stopping != run.id:
        ui.start(stop(ui, ""))
    else:
        ui.say(_PRESS_AGAIN)


async def stop(ui: "Terminal", _: str) -> None:
    desk, ui.remark = ui.desk, None
    if run := desk.outline.active_run():
        desk.stopping = run.id
        ui.draw_soon()
        try:
            await ui.client.cancel(run.id)
        except YuukiError:
            desk.stopping = None
            raise


async def dictate(ui: "Terminal", _: str) -> None:
    if not ui.desks.can("speech.start"):
        return ui.say("This runtime offers no dictation.")
    return await ui.dictation.toggle()


async def withdraw(ui: "Terminal", _: str) -> None:
    desk = ui.desk
    if not (unsent := desk.outline.unsent()):
        return ui.say("Nothing is waiting to be sent.")
    if isinstance(last := unsent[-1], Run):
        await ui.client.cancel(last.id)
    else:
        await ui.client.request("steer.withdraw", steerId=last.id)
    desk.take_back(last)
    return ui.hand_back(desk, desk.collect_returned(at_once=True))


async def attach(ui: "Terminal", path: str) -> None:
    desk = ui.desk
    if path := path or await ui.ask(Sheet("Attach an image or a text file", placeholder="Its path on this machine")):
        path = next(iter(dropped_images(path)), os.path.expanduser(path.strip().removeprefix("@").strip('"')))
        desk.attachments.append(await asyncio.to_thread(read_attachment, Path(ui.desks.in_force.workspace or "", path)))


async def attach_clipboard(ui: "Terminal", _: str) -> None:
    ui.desk.attachments.append(await asyncio.to_thread(clipboard_image))


def attach_dropped(ui: "Terminal", pasted: str) -> bool:
    paths = [] if ui.composer.text.startswith(("/", "!")) else dropped_images(pasted)
    for path in paths:
        ui.start(attach(ui, path))
    return bool(paths)


async def detach(ui: "Terminal", _: str) -> None:
    ui.desk.attachments.clear()
