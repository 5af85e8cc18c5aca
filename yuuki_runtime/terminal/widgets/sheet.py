"""A sheet at the bottom of the screen, to choose from a list or to enter a line."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from rich.segment import Segment
from textual import events, on, work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from yuuki_runtime.language import N_, _, translated
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.text import inert
from yuuki_runtime.terminal.drawing.lines import Line, clip, prose
from yuuki_runtime.terminal.drawing.styles import BAD, CHOSEN, FAINT
from yuuki_runtime.terminal.widgets.panel import Option, Panel, option_rows

MAX_ROWS = 12
_FILTER = N_("Type to filter")

Search = Callable[[str], Awaitable[Sequence[Option]]]


def matching(options: Sequence[Option], query: str) -> list[Option]:
    """Those that have the query in their label, the ones that start with it first, then in their detail."""
    query = query.strip().casefold()

    def rank(option: Option) -> tuple[bool, ...]:
        label = option.label.casefold().lstrip("/")
        return label != query, not label.startswith(query), query not in label

    return sorted((option for option in options if query in f"{option.label} {option.detail}".casefold()), key=rank)


class _Field(Input):
    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.replace(inert(" ".join(event.text.split())), *self.selection)


class Sheet(ModalScreen[Any]):
    """Its result is the chosen option's value or, without `options`, the text. Escape gives None."""

    def __init__(
        self,
        title: str,
        options: Sequence[Option] | Search | None = None,
        *,
        about: str | list[Line] = "",
        placeholder: str = _FILTER,
        text: str = "",
        secret: bool = False,
        start: object = None,
    ) -> None:
        super().__init__()
        self.heading, self._source, self._about, self._start = title, options, about, start
        self.options: Sequence[Option] = []
        self._chosen = self._scrolled = 0
        self._problem = ""
        self._answered_query: str | None = None
        self._head, self._list = Panel(), Panel()
        self._field = _Field(inert(text), translated(placeholder), password=secret, compact=True, select_on_focus=False)
        self._field.cursor_blink = False
        # With nothing to type, the field only holds the focus.
        self._field.set_class(not placeholder, "unused")

    def compose(self) -> ComposeResult:
        yield Vertical(self._head, self._field, self._list)

    def on_mount(self) -> None:
        self._field.focus()
        self._draw()
        self._follow_query()

    def on_key(self, event: events.Key) -> None:
        if event.key in ("escape", "ctrl+c"):
            self._finish(None)
        elif event.key in ("up", "down") and self.options:
            self._chosen = (self._chosen + (1 if event.key == "down" else -1)) % len(self.options)
        elif event.key in ("pageup", "pagedown"):
            self._scrolled += 5 if event.key == "pagedown" else -5
        else:
            return
        event.stop()
        self._draw()

    @on(Input.Changed)
    @work(exclusive=True)
    async def _follow_query(self) -> None:
        await self._search()

    @on(Input.Submitted)
    @work(exclusive=True, group="submit")
    async def _submit(self) -> None:
        if self._source is None:
            return self._finish(self._field.value)
        await self._search()
        return self._finish(self.options[self._chosen].value) if self.options else None

    def _finish(self, result: object) -> None:
        if self.is_active:
            self.dismiss(result)

    async def _search(self) -> None:
        query = self._field.value if self._field.placeholder else ""
        if query == self._answered_query or self._source is None:
            return
        try:
            self.options = await self._source(query) if callable(self._source) else matching(self._source, query)
            self._problem = ""
        except YuukiError as error:
            self.options, self._problem = [], translated(error.message)
        values = [option.value for option in self.options]
        self._chosen = values.index(self._start) if self._start in values and not query else 0
        self._answered_query = query
        self._draw()

    @on(events.Resize)
    def _draw(self) -> None:
        width, height = self.app.size.width - 2, self.app.size.height
        rows = option_rows(self.options, self._chosen, width, max(min(MAX_ROWS, height - 12), 3))
        if self._problem or (not rows and self._answered_query is not None):
            rows = prose(self._problem or _("Nothing matches."), width, BAD if self._problem else FAINT)
        about = self._about
        if isinstance(about, str):
            about = prose(about, width, FAINT) if about else []
        room = max(height - len(rows) - 8, 2)
        self._scrolled = max(min(self._scrolled, len(about) - room), 0)
        keys = [_("↑↓ choose")] * (len(self.options) > 1)
        keys += [_("enter confirm"), _("esc back")] if self._source or self._field.placeholder else [_("esc back")]
        keys += [f"{self._chosen + 1}/{len(self.options)}"] * (len(self.options) > max(len(rows), 1))
        keys += [_("pgup pgdn scroll {count:,} lines").format(count=len(about))] * (len(about) > room)
        title = clip([Segment(self.heading, CHOSEN)], width)
        self._head.show([title, *about[self._scrolled : self._scrolled + room], []])
        gap: list[Line] = [[]] if rows or self._field.placeholder else []
        self._list.show([*rows, *gap, clip([Segment(" · ".join(keys), FAINT)], width)])
