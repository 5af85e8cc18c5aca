"""The session's records. Only those on the screen are ever laid out, so its length costs nothing."""

from collections import OrderedDict
from collections.abc import Callable

from rich.segment import Segment
from rich.style import Style
from textual import events, on
from textual.geometry import Offset
from textual.strip import Strip
from textual.widget import Widget

from yuuki_runtime.client.view import View
from yuuki_runtime.language import _
from yuuki_runtime.protocol.records import Approval, Job, Message, ToolCall
from yuuki_runtime.terminal.drawing.blocks import block
from yuuki_runtime.terminal.drawing.lines import Line
from yuuki_runtime.terminal.drawing.styles import CHOSEN, FAINT
from yuuki_runtime.terminal.outline import OutlineEntry
from yuuki_runtime.terminal.tabs import SessionTab
from yuuki_runtime.terminal.widgets.panel import strip_of
from yuuki_runtime.terminal.widgets.scroll import WHEEL_LINES, Scroll, ScrollRow

CACHED_BLOCKS = 500


class Transcript(Widget):
    """`greeting` is shown while there is nothing else. `moved` is called when other rows may have come into view."""

    ALLOW_SELECT = False

    def __init__(self, view: View, tab: SessionTab, moved: Callable[[], None], copy: Callable[[str], None]) -> None:
        super().__init__()
        self._view, self.tab, self._moved, self._copy = view, tab, moved, copy
        self.tools_only = self.unfolded = False
        self.greeting: list[Line] = []
        self.rows: list[ScrollRow] = []
        # By a record's id: what `block` was last given, and its lines.
        self._drawn: OrderedDict[str, tuple[object, list[Line]]] = OrderedDict()
        self._shown: list[Line] = []
        # `size` asks the compositor, which is too slow to do for each line.
        self._width = 0
        self._drag: tuple[Offset, Offset] | None = None

    @property
    def at_start(self) -> bool:
        """Whether the first loaded line is on the screen."""
        return not self.rows or not any(self._scroll.above(self.rows[0].place))

    @property
    def _scroll(self) -> Scroll:
        return Scroll(self.tab.outline.entries, self.lines_of)

    def update(self) -> None:
        self._width = self.size.width
        # Text must not move from under the pointer.
        if self._drag or not self.size:
            return
        self.tab.scroll, self.rows = self._scroll.screen(self.tab.scroll, self.size.height)
        if (shown := [row.line for row in self.rows] or self.greeting) != self._shown:
            self._shown = shown
            self.refresh()

    def move(self, lines: int) -> None:
        """Down, or up if negative. Reaching the end follows it again."""
        self.tab.scroll = self._scroll.moved(self.tab.scroll, self.size.height, lines)
        self._follow()

    def lines_of(self, entry: OutlineEntry) -> list[Line]:
        if entry.record_id not in self._view:
            return []
        record, width = self._view[entry.record_id], self._width
        if record.removed or (self.tools_only and not isinstance(record, ToolCall | Job | Approval)):
            return []
        if self.tab.outline.was_sent_again(record):
            return []
        if isinstance(record, Message) and self._is_users_call(record.run_id):
            # In place of the message that tells the model of it, in JSON.
            return [[], [Segment("❯ ", CHOSEN), Segment(_("You ran"), FAINT)]]
        asked_for = isinstance(record, ToolCall) and self._is_users_call(record.run_id)
        unfolded = (self.unfolded or asked_for) != (record.id in self.tab.toggled)
        given, lines = self._drawn.pop(record.id, (None, []))
        if given != (record, width, unfolded):
            lines = block(record, width, unfolded)
        self._drawn[record.id] = (record, width, unfolded), lines
        if len(self._drawn) > CACHED_BLOCKS:
            self._drawn.popitem(last=False)
        return lines

    def render_line(self, y: int) -> Strip:
        strip = strip_of(self._shown[y] if y < len(self._shown) else [], self._width)
        if span := self._selected_cells(y):
            marked = strip.crop(*span).apply_style(Style(reverse=True))
            return Strip.join([strip.crop(0, span[0]), marked, strip.crop(span[1])])
        return strip

    @on(events.Resize)
    def _follow(self) -> None:
        self.update()
        self._moved()

    def on_mouse_scroll_up(self) -> None:
        self.move(-WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self.move(WHEEL_LINES)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._drag = event.offset, event.offset
        self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._drag and event.button:
            self._drag = self._drag[0], event.offset
            self.refresh()
        elif self._drag:
            self._end_drag()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        if not self._drag:
            return
        if self._drag[0] != self._drag[1]:
            spans = ((line, self._selected_cells(y)) for y, line in enumerate(self._shown))
            texts = [strip_of(line, self.size.width).crop(*span).text.rstrip() for line, span in spans if span]
            self._copy("\n".join(texts))
        elif 0 <= event.y < len(self.rows):
            self._toggle(self.rows[event.y].place[0])
        self._end_drag()

    def _is_users_call(self, run_id: str) -> bool:
        return run_id in self._view and self._view.line(run_id).get("kind") == "tool"

    def _end_drag(self) -> None:
        self._drag = None
        self.release_mouse()
        self.refresh()
        self._follow()

    def _toggle(self, entry: OutlineEntry) -> None:
        before = self.lines_of(entry)
        self.tab.toggled ^= {entry.record_id}
        if self.lines_of(entry) != before:
            top, number = self.rows[0].place
            self.tab.scroll = top, 0 if top == entry else number

    def _selected_cells(self, y: int) -> tuple[int, int] | None:
        if not self._drag or self._drag[0] == self._drag[1]:
            return None
        start, end = sorted(self._drag, key=lambda point: (point.y, point.x))
        if not start.y <= y <= end.y:
            return None
        width = self.size.width
        return max(start.x, 0) if y == start.y else 0, min(max(end.x + 1, 0), width) if y == end.y else width
