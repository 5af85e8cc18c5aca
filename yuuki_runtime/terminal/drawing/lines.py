"""Lines of styled text. Whatever is not our own passes through `wrap` or `clip`, which make it inert."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from yuuki_runtime.system.text import inert, revealed_parts
from yuuki_runtime.terminal.drawing.styles import FAINT, HIDDEN, PLAIN

Line = list[Segment]

_IDEOGRAPHS = "\u2e80-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff"
_OPENING = "（［｛「『【《〈“‘"
_CLOSING = "，。、；：？！）］｝」』】》〉”’…,.;:?!)"
# Chinese breaks between any two characters, but never after an opening mark or before a closing one.
_UNBREAKABLE = re.compile(f"[{_OPENING}]*(?:[{_IDEOGRAPHS}]|[^ {_IDEOGRAPHS}]+)[{_CLOSING}]* *| +")
_LINE_BREAK = re.compile("[\n\u2028\u2029]")


def wrap(spans: Iterable[Segment], width: int, *, verbatim: bool = False) -> list[Line]:
    """`verbatim` text breaks at the edge and keeps every space."""
    width = max(width, 2)
    lines = []
    for paragraph in _paragraphs(spans):
        text = plain(paragraph)
        if cell_len(text) <= width:
            lines.append(paragraph)
        else:
            lines += _divided(paragraph, chop_cells(text, width) if verbatim else _rows(text, width), verbatim)
    return lines


def prose(text: str, width: int, style: Style = PLAIN) -> list[Line]:
    return wrap([Segment(text, style)], width)


def clip(spans: Iterable[Segment], width: int) -> Line:
    """As one line, which ends in an ellipsis if it is too long."""
    line = [Segment(_LINE_BREAK.sub(" ", inert(span.text[:2000])).replace("\t", " "), span.style) for span in spans]
    if cells(line) <= width:
        return line
    return [*Segment.adjust_line_length(line, max(width - 1, 0)), Segment("…", FAINT)]


def spread(left: Line, right: Line, width: int) -> Line:
    """One line with `right` at its end. `left` gives way."""
    right = clip(right, width)
    left = clip(left, max(width - cells(right) - (2 if right else 0), 1))
    return [*left, Segment(" " * (width - cells(left) - cells(right))), *right]


def padded(text: str, width: int) -> str:
    """In cells, of which a Chinese character takes two."""
    return text + " " * (width - cell_len(text))


def hang(first: Segment, lines: Iterable[Line], rest: Segment | None = None) -> list[Line]:
    """`first` goes before the first line, and `rest` or as much space before the others."""
    rest = rest or Segment(" " * first.cell_length)
    return [[rest if number else first, *line] for number, line in enumerate(lines)]


def remark(text: str, width: int, style: Style = FAINT) -> list[Line]:
    """Indented, below what it is about."""
    return hang(Segment("  "), prose(text, width - 2, style))


def exposed(text: str, style: Style = PLAIN) -> Line:
    """For what a person approves: each character that cannot be seen is spelled out, and marked."""
    return [Segment(part, HIDDEN if hidden else style) for part, hidden in revealed_parts(text) if part]


def plain(line: Line) -> str:
    return "".join(span.text for span in line)


def cells(line: Line) -> int:
    return sum(span.cell_length for span in line)


def _paragraphs(spans: Iterable[Segment]) -> list[Line]:
    paragraphs: list[Line] = [[]]
    for text, style, _ in spans:
        first, *rest = _LINE_BREAK.split(inert(text).replace("\t", "    "))
        paragraphs[-1].append(Segment(first, style))
        paragraphs += [[Segment(part, style)] for part in rest]
    return paragraphs


def _rows(text: str, width: int) -> list[str]:
    rows, used = [""], 0
    for unit in _UNBREAKABLE.findall(text):
        word = unit.rstrip(" ")
        if (size := cell_len(word)) > width:
            rows[-1:] = chop_cells(rows[-1] + word, width)
            rows[-1] += unit[len(word) :]
            used = cell_len(rows[-1])
            continue
        if used + size > width:
            rows.append("")
            used = 0
        rows[-1] += unit
        used += size + len(unit) - len(word)
    return rows


def _divided(paragraph: Line, rows: list[str], verbatim: bool) -> Iterator[Line]:
    starts = list(accumulate((len(span.text) for span in paragraph), initial=0))
    for begin, row in zip(accumulate(map(len, rows), initial=0), rows, strict=False):
        end = begin + len(row if verbatim else row.rstrip(" "))
        touched = slice(bisect_right(starts, begin) - 1, bisect_left(starts, end))
        spans = zip(starts[touched], paragraph[touched], strict=True)
        yield [Segment(span.text[max(begin - start, 0) : end - start], span.style) for start, span in spans]
