"""A pending approval or question, above the composer. No letter answers it, and no key that was on its way."""

import time
from collections.abc import Callable

from rich.segment import Segment

from yuuki_runtime.language import _
from yuuki_runtime.protocol.records import Approval, Question
from yuuki_runtime.protocol.wording import SCOPES, access_lines, as_shown, grants_in_words, risk_in_words, where_it_runs
from yuuki_runtime.system.text import needs_file_names, without_crlf
from yuuki_runtime.terminal.drawing.code import diff
from yuuki_runtime.terminal.drawing.lines import Line, clip, exposed, hang, padded, plain, prose, wrap
from yuuki_runtime.terminal.drawing.markdown import markdown
from yuuki_runtime.terminal.drawing.styles import ACCENT, BAD, BOLD, CHOSEN, FAINT, PLAIN, WARNING
from yuuki_runtime.terminal.timers import after
from yuuki_runtime.terminal.widgets.panel import Option, Panel

# Longer than the gap between two keys of a word, and than the wait before a held key repeats.
QUIET_SECONDS = 0.7
DENY, DENY_WITH_NOTE = "deny", "deny with a note"

# Two gaps, the place in the subject, and the hint.
_OWN_ROWS = 4
# With less room for the subject than this, the card drops its gaps and takes the transcript's last lines.
_AMPLE_ROWS = 5
_TIGHT_GAIN = 4
_NARROW = 50
_BAR = Segment("▌ ", WARNING)


class Card(Panel):
    """It listens once the keyboard has been quiet, and only while the draft is empty or Tab has `aimed` keys at it.

    `takes_text` says that the draft was begun after a question had been seen, and so is its answer.
    `seen` says that some of what is to be approved has been on the screen.
    """

    def __init__(self, drafting: Callable[[], bool], changed: Callable[[], None]) -> None:
        super().__init__()
        self.asked: Approval | Question | None = None
        self.aimed = self.takes_text = self.seen = False
        self._drafting, self._changed = drafting, changed
        self._chosen = self._scope = self._scrolled = self._room = self._rows = 0
        self._ready_at = 0.0
        self._subject: tuple[object, list[Line], list[Line]] = None, [], []

    @property
    def options(self) -> list[Option]:
        if isinstance(self.asked, Approval):
            # The value of each is the scope, and whether the wider grants are meant.
            allowing, shown = [Option(("once", False), _("Allow once"))], as_shown(self.asked)
            for scope in self.lasting_scopes[self._scope :][:1]:
                offers = (False, shown.grants), (True, shown.wider)
                label = _("Allow {scope}").format(scope=_(SCOPES.get(scope, scope)))
                allowing += [Option((scope, wider), label, grants_in_words(x)) for wider, x in offers if x]
            return [*allowing, Option(DENY, _("Deny")), Option(DENY_WITH_NOTE, _("Deny with a note…"))]
        choices = self.asked.choices if self.asked else []
        labels = (self.asked and self.asked.shown and self.asked.shown.choices) or choices
        return [*map(Option, choices, labels), Option(None, _("Dismiss"))]

    @property
    def lasting_scopes(self) -> list[str]:
        return [scope for scope in self.asked.scopes if scope != "once"] if isinstance(self.asked, Approval) else []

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
            self.asked, self._chosen, self._scope, self._scrolled = asked, 0, 0, 0
            self.aimed = self.takes_text = self.seen = False
            self.hold()
        self.draw()

    def hold(self) -> None:
        """Start the wait for quiet again."""
        self._ready_at = time.monotonic() + QUIET_SECONDS
        if self.asked:
            after(QUIET_SECONDS + 0.01, self, self._wake)

    def step(self, by: int) -> None:
        self._chosen = (self._chosen + by) % len(self.options)

    def step_scope(self, by: int) -> None:
        self._scope = (self._scope + by) % len(self.lasting_scopes)

    def page(self, by: int) -> bool:
        """False if there is no more of the subject that way."""
        if not self.asked:
            return False
        before = self._scrolled
        # No line may be skipped.
        self._scrolled += max(min(by, self._room), -self._room)
        self.draw()
        return self._scrolled != before

    def on_mouse_scroll_up(self) -> None:
        self.page(-2)

    def on_mouse_scroll_down(self) -> None:
        self.page(2)

    def draw(self) -> None:
        if not self.asked:
            return self.show([])
        width = self.app.size.width - 4
        if self._subject[0] != (self.asked, width):
            self._subject = (self.asked, width), _context(as_shown(self.asked), width), _substance(self.asked, width)
        (context, substance), listening = self._subject[1:], self.listens()
        total, choices = len(context) + len(substance), self._choices(width, listening, brief=False)
        self._room = self._rows - len(choices) - _OWN_ROWS
        gap: list[Line] = [[]]
        if self._room < min(total, _AMPLE_ROWS):
            gap, choices = [], self._choices(width, listening, brief=True)
            self._room = max(self._rows - len(choices) - _OWN_ROWS + _TIGHT_GAIN, 1)
        # A line more fits where none is needed to say that there is more.
        self._room += total == self._room + 1
        crowded = self._room < min(total, len(context) + _AMPLE_ROWS)
        self._scrolled = max(min(self._scrolled, total - self._room), 0)
        end = min(self._scrolled + self._room, total)
        shown = (substance + context if crowded else context + substance)[self._scrolled : end]
        telling = (line for line in shown[: max(self.app.size.height - 2, 0)] if line in substance and _tells(line))
        self.seen = self.seen or any(telling) or not any(map(_tells, substance))
        if total > self._room:
            more = _("↓ {count:,} more (pgdn)") if end < total else _("↑ {count:,} more (pgup)")
            place = _("Lines {first}-{last} of {total:,}").format(first=self._scrolled + 1, last=end, total=total)
            shown.append(
                clip([Segment(f"{more.format(count=total - end or self._scrolled)} · {place}", WARNING)], width)
            )
        hint = clip([Segment(self._hint(listening), FAINT)], width)
        return self.show([*gap, *hang(_BAR, [*shown, *gap, *choices, hint], _BAR)])

    def _choices(self, width: int, listening: bool, *, brief: bool) -> list[Line]:
        """`brief` keeps only the chosen one's detail."""
        lines = []
        for number, option in enumerate(self.options):
            chosen = number == self._chosen
            lines += _option(option._replace(detail="") if brief and not chosen else option, width, chosen, listening)
        return lines

    def _hint(self, listening: bool) -> str:
        if listening and not self.seen:
            return _("pgdn to read it before allowing")
        if listening:
            keys = [_("↑↓ choose"), _("enter confirm"), *[_("←→ how long to allow")] * bool(self.lasting_scopes)]
            return " · ".join([*keys, *[_("or type an answer")] * self.takes_text, _("esc stop")])
        if self._drafting() and not self.aimed:
            return _("enter sends your answer") if self.takes_text else _("tab to answer · your draft stays")
        return "…"

    def _wake(self) -> None:
        self.takes_text |= isinstance(self.asked, Question) and self.listens()
        self._changed()


def _option(option: Option, width: int, chosen: bool, listening: bool) -> list[Line]:
    style = FAINT if not listening else CHOSEN if chosen else PLAIN
    column = 26 if width > _NARROW else 0
    label = padded(f"{option.label}  ", column) if option.detail else option.label
    lines = wrap([Segment(label, style), Segment(option.detail, FAINT)], width - 2)
    return hang(Segment("❯ " if chosen and listening else "  ", ACCENT), lines)


def _tells(line: Line) -> bool:
    return bool(plain(line).strip(" $"))


def _context(asked: Approval | Question, width: int) -> list[Line]:
    lines = prose(asked.title, width, BOLD) if asked.title else []
    if asked.shown:
        lines += prose(_("It has hidden characters, which are spelled out here."), width, BAD)
    if isinstance(asked, Question):
        return lines
    lines += prose(_("A sub-agent asks:") + " " + asked.reason if asked.child_id else asked.reason, width)
    if asked.leaves_sandbox or asked.sandboxed:
        lines += prose(where_it_runs(asked), width, WARNING if asked.leaves_sandbox else FAINT)
    if asked.risk:
        lines += prose(risk_in_words(asked.risk), width, WARNING)
    if asked.cut:
        lines += prose(_("This is only part of its {bytes:,} bytes.").format(bytes=asked.cut.bytes), width, WARNING)
    return lines


def _substance(asked: Approval | Question, width: int) -> list[Line]:
    """What is asked, from the exact fields: only they tell a hidden character from an escape that was typed."""
    if isinstance(asked, Question):
        return wrap(exposed(asked.text, BOLD), width)
    lines: list[Line] = []
    # What a command wants comes before the command, which may be long.
    for address in filter(None, (asked.path, asked.url, *access_lines(asked.access))):
        lines += wrap(exposed(address, ACCENT), width, verbatim=True)
    if asked.command is not None:
        lines += hang(Segment("$ ", FAINT), wrap(exposed(asked.command), width - 2, verbatim=True))
    if asked.diff:
        lines += diff(without_crlf(asked.diff), width, names=needs_file_names(asked.diff))
    if asked.text:
        is_plan = asked.kind == "plan"
        lines += markdown(as_shown(asked).text or "", width) if is_plan else wrap(exposed(asked.text), width)
    return lines
