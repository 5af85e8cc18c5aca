"""A dictation under way, and its rows above the composer."""

import asyncio
from dataclasses import dataclass, field

from rich.segment import Segment

from yuuki_runtime.language import N_, _
from yuuki_runtime.terminal.drawing.lines import Line, clip, prose
from yuuki_runtime.terminal.drawing.styles import ACCENT, BAD, FAINT, WARNING
from yuuki_runtime.terminal.tabs import SessionTab

KEY = "ctrl+s"
MAX_PARTIAL_ROWS = 3

_STATES = {
    "starting": N_("Opening the microphone…"),
    "recording": N_("Recording"),
    "loading": N_("Loading the speech model…"),
    "transcribing": N_("Transcribing…"),
}


@dataclass
class LiveDictation:
    """It lasts until the runtime says `idle`, so every event is about the current one."""

    tab: SessionTab
    state: str = "starting"
    note: str = ""
    partial: str = ""
    stopped: bool = False
    cancelled: bool = False
    # A stop or a cancel must not overtake the start.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def rows(self, width: int) -> list[Line]:
        if self.cancelled:
            return [[Segment(_("Cancelling the dictation…"), WARNING)]]
        is_over = self.stopped or self.state == "transcribing"
        keys = _("esc cancel") if is_over else _("{key} finish · esc cancel").format(key=KEY)
        state = Segment(f"● {_(_STATES.get(self.state, self.state))}", BAD if self.state == "recording" else ACCENT)
        rows = [clip([state, Segment(f" · {keys}", FAINT)], width)]
        for text in filter(None, [self.note, self.partial]):
            rows += prose(text, width, FAINT)[-MAX_PARTIAL_ROWS:]
        return rows
