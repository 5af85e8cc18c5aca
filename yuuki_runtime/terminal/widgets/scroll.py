"""Scrolling through blocks of lines, of which only those on the screen are laid out."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from yuuki_runtime.terminal.drawing.lines import Line

WHEEL_LINES = 2

# A block, and the number of a line in it.
Place = tuple[Any, int]


class ScrollRow(NamedTuple):
    place: Place
    line: Line


class Scroll(NamedTuple):
    """The `blocks` are sorted. The `top` of a screen is a place, or None for the screen that shows the end."""

    blocks: Sequence[Any]
    lines_of: Callable[[Any], list[Line]]

    def screen(self, top: Place | None, height: int) -> tuple[Place | None, list[ScrollRow]]:
        """If too few rows follow `top`, it gives way to the end."""
        if top and len(rows := list(islice(self._onward(top), height))) == height:
            return top, rows
        return None, list(islice(self.above(None), height))[::-1]

    def moved(self, top: Place | None, height: int, lines: int) -> Place | None:
        """Down, or up if negative."""
        top, rows = self.screen(top, height)
        if lines < 0 and rows and (above := list(islice(self.above(rows[0].place), -lines))):
            return above[-1].place
        if lines > 0 and top:
            below = list(islice(self._onward(top), lines, lines + height + 1))
            return below[0].place if len(below) > height else None
        return top

    def above(self, place: Place | None) -> Iterator[ScrollRow]:
        """The nearest first."""
        last, stop = (bisect_left(self.blocks, place[0]), place[1]) if place else (len(self.blocks), 0)
        for index in range(min(last, len(self.blocks) - 1), -1, -1):
            lines = self.lines_of(block := self.blocks[index])
            for number in reversed(range(min(stop, len(lines)) if index == last else len(lines))):
                yield ScrollRow((block, number), lines[number])

    def _onward(self, place: Place) -> Iterator[ScrollRow]:
        for index in range(bisect_left(self.blocks, place[0]), len(self.blocks)):
            lines = self.lines_of(block := self.blocks[index])
            # A wider window leaves the block fewer lines.
            first = max(min(place[1], len(lines) - 1), 0) if block == place[0] else 0
            for number in range(first, len(lines)):
                yield ScrollRow((block, number), lines[number])
