"""Speech from the runtime's microphone, into the draft of the session in which it began."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.segment import Segment

from yuuki_runtime.client import Speech, YuukiError
from yuuki_runtime.terminal.desk import Desk
from yuuki_runtime.terminal.drawing.ink import ACCENT, BAD, FAINT, WARNING
from yuuki_runtime.terminal.drawing.lines import Line, clip, prose

if TYPE_CHECKING:
    from yuuki_runtime.terminal.app import Terminal

KEY = "ctrl+s"
MAX_PARTIAL_ROWS = 3

_STATES = {
    "starting": "Opening the microphone…",
    "recording": "Recording",
    "loading": "Loading the speech model…",
    "transcribing": "Transcribing…",
}


@dataclass
class _Take:
    desk: Desk
    state: str = "starting"
    note: str = ""
    partial: str = ""
    stopped: bool = False
    cancelled: bool = False


class Dictation:
    """A take lasts until the runtime says `idle`, so every event is about the current one."""

    def __init__(self, ui: "Terminal") -> None:
        self._ui = ui
        self._take: _Take | None = None
        # A stop or a cancel must not overtake the start.
        self._turn = asyncio.Lock()

    @property
    def active(self) -> bool:
        return self._take is not None and not self._take.cancelled

    async def toggle(self) -> None:
        if take := self._take:
            take.stopped = True
            return await self._send("speech.stop")
        self._take, self._ui.remark = _Take(self._ui.desk), None
        self._ui.draw_soon()
        try:
            return await self._send("speech.start", source="microphone")
        except YuukiError:
            self._take = None
            raise

    def cancel(self) -> None:
        if self._take:
            self._take.cancelled = True
            self._ui.start(self._send("speech.cancel"))

    def lose(self) -> bool:
        """The runtime is gone. Returns whether that ended a dictation."""
        was_active, self._take = self.active, None
        return was_active

    def hear(self, event: Speech) -> None:
        take, text = self._take, event.text or ""
        if event.state == "idle":
            self._take = None
        elif not take or take.cancelled:
            pass
        elif event.type == "speech.state":
            take.state, take.note = event.state or "", text
        elif event.type == "speech.partial":
            take.partial = text
        elif event.type == "speech.error":
            self._ui.say(event.message or "", BAD)
        elif event.type == "speech.final" and text.strip():
            self._ui.hand_back(take.desk, text.strip())
            if take.desk is not self._ui.desk:
                self._ui.say("The transcript is in the draft of the session in which you began to dictate.")
        elif event.type == "speech.final":
            self._ui.say("No speech was heard.", WARNING)

    def rows(self, width: int) -> list[Line]:
        if not (take := self._take):
            return []
        if take.cancelled:
            return [[Segment("Cancelling the dictation…", WARNING)]]
        keys = "esc cancel" if take.stopped or take.state == "transcribing" else f"{KEY} finish · esc cancel"
        state = Segment(f"● {_STATES.get(take.state, take.state)}", BAD if take.state == "recording" else ACCENT)
        rows = [clip([state, Segment(f" · {keys}", FAINT)], width)]
        for text in filter(None, [take.note, take.partial]):
            rows += prose(text, width, FAINT)[-MAX_PARTIAL_ROWS:]
        return rows

    async def _send(self, op: str, **fields: str) -> None:
        async with self._turn:
            if self._take:
                await self._ui.client.request(op, **fields)
