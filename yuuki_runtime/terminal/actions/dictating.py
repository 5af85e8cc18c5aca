"""Speech from the runtime's microphone, into the draft of the session in which it began."""

from yuuki_runtime.client import Speech, YuukiError
from yuuki_runtime.language import _
from yuuki_runtime.terminal.dictation import LiveDictation
from yuuki_runtime.terminal.drawing.styles import BAD, WARNING
from yuuki_runtime.terminal.tabs import SessionTab
from yuuki_runtime.terminal.ui import Ui


async def toggle(ui: Ui, _argument: str) -> None:
    if not ui.tabs.can("speech.start"):
        return ui.say(_("This runtime offers no dictation."))
    if ui.dictation:
        ui.dictation.stopped = True
        return await _send(ui, ui.dictation, "speech.stop")
    ui.dictation, ui.remark = LiveDictation(ui.tab), None
    ui.draw_soon()
    try:
        return await _send(ui, ui.dictation, "speech.start", source="microphone")
    except YuukiError:
        ui.dictation = None
        raise


def cancel(ui: Ui) -> None:
    if ui.dictation:
        ui.dictation.cancelled = True
        ui.start(_send(ui, ui.dictation, "speech.cancel"))


def hear(ui: Ui, event: Speech) -> None:
    recording, text = ui.dictation, event.text or ""
    if event.state == "idle":
        ui.dictation = None
    elif not recording or recording.cancelled:
        pass
    elif event.type == "speech.state":
        recording.state, recording.note = event.state or "", text
    elif event.type == "speech.partial":
        recording.partial = text
    elif event.type == "speech.error":
        ui.say(event.message or "", BAD)
    elif event.type == "speech.final":
        _add_to_draft(ui, recording.tab, text.strip())


def _add_to_draft(ui: Ui, tab: SessionTab, text: str) -> None:
    if not text:
        ui.say(_("No speech was heard."), WARNING)
    elif tab is not ui.tab:
        tab.draft = "\n".join(filter(None, [tab.draft, text]))
        ui.say(_("The transcript is in the draft of the session in which you began to dictate."))
    elif tab.draft:
        ui.composer.append(f"\n{text}")
    else:
        ui.composer.put(text)


async def _send(ui: Ui, recording: LiveDictation, op: str, **fields: str) -> None:
    async with recording.turn:
        if recording is ui.dictation:
            await ui.client.request(op, **fields)
