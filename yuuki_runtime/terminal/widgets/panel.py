"""A widget that shows ready lines, and the rows of a list to choose from."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from textual.strip import Strip
from textual.widget import Widget

from yuuki_runtime.terminal.drawing.lines import Line, spread
from yuuki_runtime.terminal.drawing.styles import CHOSEN, FAINT, PLAIN

CACHED_STRIPS = 512


class Option(NamedTuple):
    value: Any
    label: str
    detail: str = ""
    aside: str = ""


def first_shown(count: int, chosen: int, limit: int) -> int:
    """Where a list of `limit` rows starts, to have the chosen one near its middle."""
    return max(0, min(chosen - limit // 2, count - limit))


def option_rows(options: Sequence[Option], chosen: int, width: int, limit: int) -> list[Line]:
    """The `limit` rows around the chosen one."""
    first = first_shown(len(options), chosen, limit)
    column = min(max((cell_len(option.label) for option in options if option.detail), default=0), width // 2)
    rows = []
    for number, option in enumerate(options[first : first + limit], first):
        gap = " " * (max(column - cell_len(option.label), 0) + 2)
        label = Segment(f"❯ {option.label}", CHOSEN) if number == chosen else Segment(f"  {option.label}")
        detail = [Segment(gap + option.detail, FAINT)] if option.detail else []
        rows.append(spread([label, *detail], [Segment(option.aside, FAINT)] if option.aside else [], width))
    return rows


def strip_of(line: Line, width: int) -> Strip:
    return _strip(tuple(line), width)


# When the transcript scrolls, nearly every line is one that the last frame had.
@lru_cache(CACHED_STRIPS)
def _strip(line: tuple[Segment, ...], width: int) -> Strip:
    return Strip([Segment(text, style or PLAIN) for text, style, _ in line]).adjust_cell_length(width, PLAIN)


class Panel(Widget):
    """It is as high as its lines, and is repainted only when they change."""

    DEFAULT_CSS = "Panel { height: 0; }"
    ALLOW_SELECT = False

    lines: list[Line] = []

    def show(self, lines: list[Line]) -> None:
        if lines != self.lines:
            if len(lines) != len(self.lines):
                self.styles.height = len(lines)
            self.lines = lines
            self.refresh()

    def render_line(self, y: int) -> Strip:
        return strip_of(self.lines[y] if y < len(self.lines) else [], self.size.width)
