"""A pending approval or question, above the composer. No letter answers it, and no key that was on its way."""

import time
from collections.abc import Callable

from rich.segment import Segment
from textual.timer import Timer

from yuuki_runtime.protocol.records import Approval, Question
from yuuki_runtime.terminal.drawing.code import diff
from yuuki_runtime.terminal.drawing.ink import ACCENT, BOLD, CHOSEN, FAINT, PLAIN, WARNING
from yuuki_runtime.terminal.drawing.lines import Line, clip, exposed, hang, prose, wrap
from yuuki_runtime.terminal.widgets.panel import Option, Panel

# Longer than the gap between two keys of a word, and than the wait before a held key repeats.
QUIET_SECONDS = 0.7
DENY, DENY_WITH_NOTE = "deny", "deny with a note"

# Two gaps, the place in the subject, and the hint.
_OWN_ROWS = 4
_BAR = Segment("▌ ", WARNING)
_SCOPE_LABELS = {"once": "Allow once", "session": "Allow for the session", "project": "Allow for the project"}


class Card(Panel):
    """It listens once the keyboard has been quiet, and only while the draft is empty or Tab has `aimed` keys at it.

    `takes_text` says that the draft was begun after a question had been seen, and so is its answer.
    """

    def __init__(self, drafting: Callable[[], bool], changed: Callable[[], None]) -> None:
        super().__init__()
        self.asked: Approval | Question | None = None
        self.aimed = self.takes_text = False
        self._drafting, self._changed = drafting, changed
        self._chosen = self._scrolled = self._room = self._rows = 0
        self._ready_at = 0.0
        self._timer: Timer | None = None
        self._subject: tuple[object, list[Line]] = None, []

    @property
    def options(self) -> list[Option]:
        if isinstance(self.asked, Approval):
            scopes = self.asked.scopes.items()
            allowing = [Option(scope, _SCOPE_LABELS.get(scope, f"Allow ({scope})"), grant) for scope, grant in scopes]
            return [*allowing, Option(DENY, "Deny"), Option(DENY_WITH_NOTE, "Deny with a note…")]
        choices = self.asked.choices if self.asked else []
        return [*(Option(choice, choice) for choice in choices), Option(None, "Dismiss")]

    @property
    def choice(self) -> Option:
        return self.options[self._chosen]

    def listens(self, at: float | None = None) -> bool:
        """`at` is when the key was pressed, which may be well before it is handled."""
        ready = self.asked is not None and (at or time.monotonic()) >= self._ready_at
        return ready and (self.aimed or not self._drafting())

    def present(self, asked: Approval | Question | None, rows: int) -> None:
        """It may take up to that many rows."""
        self._rows = rows
        if (asked and asked.id) != (self.asked and self.asked.id):
            self.asked, self._chosen, self._scrolled = asked, 0, 0
            self.aimed = self.takes_text = False
            self.hold()
        self.draw()

    def hold(self) -> None:
        """Start the wait for quiet again."""
        self._ready_at = time.monotonic() + QUIET_SECONDS
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(QUIET_SECONDS + 0.01, self._wake) if self.asked else None

    def step(self, by: int) -> None:
        self._chosen = (self._chosen + by) % len(self.options)

    def page(self, by: int) -> bool:
        """False if there is no more of the subject that way."""
        before = self._scrolled
        self._scrolled = max(min(before + by, len(self._subject[1]) - self._room), 0)
        self.draw()
        return self.asked is not None and self._scrolled != before

    def on_mouse_scroll_up(self) -> None:
        self.page(-2)

    def on_mouse_scroll_down(self) -> None:
        self.page(2)

    def draw(self) -> None:
        if not self.asked:
            return self.show([])
        width = self.app.size.width - 4
        if self._subject[0] != (self.asked, width):
            self._subject = (self.asked, width), _subject(self.asked, width)
        subject, listening = self._subject[1], self.listens()
        choices = [
            line
            for number, option in enumerate(self.options)
            for line in _option(option, width, number == self._chosen, listening)
        ]
        self._room = max(self._rows - len(choices) - _OWN_ROWS, 2)
        shown = subject[self._scrolled : self._scrolled + self._room]
        if len(subject) > self._room:
            place = f"Lines {self._scrolled + 1}-{self._scrolled + len(shown)} of {len(subject):,} · pgup pgdn scroll"
            shown.append([Segment(place, WARNING)])
        hint = clip([Segment(self._hint(listening), FAINT)], width)
        return self.show([[], *hang(_BAR, [*shown, [], *choices, hint], _BAR)])

    def _hint(self, listening: bool) -> str:
        if listening:
            return "↑↓ choose · enter confirm" + (" · or type an answer" if self.takes_text else "") + " · esc stop"
        if self._drafting() and not self.aimed:
            return "enter sends your answer" if self.takes_text else "tab to answer · your draft stays"
        return "…"

    def _wake(self) -> None:
        self.takes_text |= isinstance(self.asked, Question) and (self.aimed or not self._drafting())
        self._changed()


def _option(option: Option, width: int, chosen: bool, listening: bool) -> list[Line]:
    style = FAINT if not listening else CHOSEN if chosen else PLAIN
    label = f"{option.label:<23}" if option.detail else option.label
    lines = wrap([*exposed(label, style), *exposed(option.detail, FAINT)], width - 2)
    return hang(Segment("❯ " if chosen and listening else "  ", ACCENT), lines)


def _subject(asked: Approval | Question, width: int) -> list[Line]:
    lines = prose("A sub-agent asks:", width, FAINT) if asked.child_id else []
    if isinstance(asked, Question):
        return lines + wrap(exposed(asked.text, BOLD), width)
    lines += wrap(exposed(asked.reason, BOLD), width)
    if asked.leaves_sandbox or asked.sandboxed:
        where = "It would run outside the sandbox." if asked.leaves_sandbox else "It would run in the sandbox."
        lines += prose(where, width, WARNING if asked.leaves_sandbox else FAINT)
    if asked.risk:
        lines += prose(f"A model rates the risk {asked.risk.level}: {asked.risk.reason}", width, WARNING)
    if asked.cut:
        lines += prose(f"This is only part of its {asked.cut.bytes:,} bytes.", width, WARNING)
    if asked.command is not None:
        lines += hang(Segment("$ ", FAINT), wrap(exposed(asked.command), width - 2, verbatim=True))
    for address in filter(None, (asked.path, asked.url)):
        lines += wrap(exposed(address, ACCENT), width, verbatim=True)
    if asked.diff:
        lines += diff(asked.diff, width, names=asked.diff.count("\n+++ ") > 1, spell=exposed)
    return lines + (wrap(exposed(asked.text), width) if asked.text else [])
