"""Source code and diffs, in colour."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound
from rich.segment import Segment
from rich.style import Style

from yuuki_runtime.system.text import revealed, without_crlf
from yuuki_runtime.terminal.drawing.lines import Line, exposed, hang, plain, wrap
from yuuki_runtime.terminal.drawing.styles import ACCENT, BAD, BOLD, FAINT, GOOD, PLAIN, WARNING

# Lexers are regular expressions, and some take far longer than linear time.
MAX_COLOURED_CHARACTERS = 20_000
BLOCK_ROWS = 200

_STYLES = {
    Token.Comment: FAINT,
    Token.Keyword: Style(color="magenta"),
    Token.Operator.Word: Style(color="magenta"),
    Token.String: GOOD,
    Token.Number: WARNING,
    Token.Name.Function: ACCENT,
    Token.Name.Class: ACCENT,
    Token.Name.Tag: ACCENT,
    Token.Generic.Inserted: GOOD,
    Token.Generic.Deleted: BAD,
}
_SIGNS = {"+": GOOD, "-": BAD}
_ROUTINE_HEADER = re.compile("diff --git |index |(new|deleted) file mode 100644")
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class DiffRow(NamedTuple):
    """A line of a unified diff. Only the `kind`s "+", "-" and " " are lines of the file, and have a `number`."""

    kind: str
    number: int
    text: str


def source(text: str, language: str, width: int, *, growing: bool = False) -> list[Line]:
    """Code that is still `growing` is coloured line by line, so that only its last line costs anything."""
    if growing:
        return [row for line in text.split("\n") for row in _source_line(line, language, width)]
    return wrap(_coloured(text, language), width, verbatim=True)


def diff(text: str, width: int, *, names: bool) -> Iterator[Line]:
    """With line numbers. Without `names`, the files' headers are left out."""
    for row in _diff_rows(text):
        if names or row.kind != "name":
            yield from _diff_lines(row, exposed(row.text, _row_style(row)), width, 4)


class ColouredDiff:
    """One file's diff in its language's colours. It is laid out a block at a time, so its length costs little."""

    def __init__(self, text: str, path: str) -> None:
        rows = [row for row in _diff_rows(without_crlf(text)) if not _says_nothing(row)]
        self._digits = max(len(str(max((row.number for row in rows), default=0))), 3)
        self._language = _language_of(PurePosixPath(path).name) if rows else ""
        self.lines = cache(lambda block, width: list(self._lay_out(self.blocks[block], width)))
        self.blocks: list[list[DiffRow]] = []
        for row in rows:
            # A string that one hunk leaves open must not colour the next.
            if not self.blocks or row.kind == "gap" or len(self.blocks[-1]) == BLOCK_ROWS:
                self.blocks.append([])
            self.blocks[-1].append(row)

    def _lay_out(self, rows: list[DiffRow], width: int) -> Iterator[Line]:
        """Removed lines are all red, so only the file as it is now goes through the lexer."""
        # A lexer would make a line break of a carriage return, so that is spelled out first.
        now = "".join(f"{revealed(row.text)}\n" for row in rows if row.kind in ("+", " "))
        coloured = iter(Segment.split_lines(_coloured(now, self._language)))
        for row in rows:
            spans = exposed(row.text, _row_style(row))
            if row.kind in ("+", " "):
                tokens = next(coloured, [])
                if self._language and plain(tokens) == row.text:
                    spans = tokens
            if row.kind == " ":
                spans = list(Segment.apply_style(spans, FAINT))
            yield from _diff_lines(row, spans, width, self._digits, marked=True)


def _diff_rows(text: str) -> Iterator[DiffRow]:
    old = new = old_left = new_left = hunks = 0
    for line in text.removesuffix("\n").split("\n") if text else ():
        inside = old_left > 0 or new_left > 0
        if hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            if hunks:
                yield DiffRow("gap", 0, "")
            hunks += 1
        elif inside and (sign := line[:1] or " ") in "+- ":
            yield DiffRow(sign, old if sign == "-" else new, line[1:])
            if sign != "+":
                old, old_left = old + 1, old_left - 1
            if sign != "-":
                new, new_left = new + 1, new_left - 1
        elif line.startswith(("--- ", "+++ ")):
            hunks = 0
            yield DiffRow("name", 0, line)
        else:
            yield DiffRow("other", 0, line)


def _says_nothing(row: DiffRow) -> bool:
    """To a reader who knows the file's name and status."""
    return row.kind == "name" or (row.kind == "other" and bool(_ROUTINE_HEADER.match(row.text)))


def _row_style(row: DiffRow) -> Style:
    if row.kind == "other":
        return _SIGNS.get(row.text[:1], FAINT)
    return BOLD if row.kind == "name" else _SIGNS.get(row.kind, PLAIN)


def _diff_lines(row: DiffRow, spans: Line, width: int, digits: int, *, marked: bool = False) -> list[Line]:
    """`marked` puts a changed line's colour behind its number, for where the text has colours of its own."""
    if row.kind == "gap":
        return [[Segment(f"{'⋮':>{digits}}", FAINT)]]
    if row.kind in ("name", "other"):
        return wrap(spans, width, verbatim=True)
    number, style = f"{row.number:>{digits}}", _row_style(row)
    lines = hang(Segment(f" {row.kind} ", style), wrap(spans, width - len(number) - 3, verbatim=True))
    margin = style + Style(reverse=True) if marked and row.kind != " " else FAINT
    return hang(Segment(number, margin), lines, Segment(" " * len(number), margin))


def _coloured(text: str, language: str) -> Iterable[Segment]:
    lexer = _lexer(language) if len(text) <= MAX_COLOURED_CHARACTERS else None
    tokens = lexer.get_tokens(text) if lexer else [(Token, text)]
    return Segment.simplify(Segment(part, _style(kind)) for kind, part in tokens)


def _language_of(name: str) -> str:
    lexer = find_lexer_class_for_filename(name)
    return lexer.aliases[0] if lexer and lexer.aliases and lexer.aliases[0] != "text" else ""


@lru_cache(4096)
def _source_line(line: str, language: str, width: int) -> list[Line]:
    return source(line, language, width)


@lru_cache(64)
def _lexer(language: str) -> Any:
    try:
        return get_lexer_by_name(language, stripnl=False, ensurenl=False) if language else None
    except ClassNotFound:
        return None


@cache
def _style(kind: Any) -> Style:
    return next((_STYLES[each] for each in reversed(kind.split()) if each in _STYLES), PLAIN)
