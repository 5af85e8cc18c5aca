"""Source code and diffs, in colour."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

from pygments.lexers import get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound
from rich.segment import Segment
from rich.style import Style

from yuuki_runtime.terminal.drawing.lines import ACCENT, BAD, BOLD, FAINT, GOOD, PLAIN, WARNING, Line, hang, wrap

# Lexers are regular expressions, and some take far longer than linear time.
MAX_COLOURED_CHARACTERS = 20_000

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
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")

Spell = Callable[[str, Style], Line]


def source(text: str, language: str, width: int, *, growing: bool = False) -> list[Line]:
    """Code that is still `growing` is coloured line by line, so that only its last line costs anything."""
    if growing:
        return [row for line in text.split("\n") for row in _source_line(line, language, width)]
    lexer = _lexer(language) if len(text) <= MAX_COLOURED_CHARACTERS else None
    tokens = lexer.get_tokens(text) if lexer else [(Token, text)]
    return wrap(Segment.simplify(Segment(part, _style(kind)) for kind, part in tokens), width, verbatim=True)


def diff(
    text: str, width: int, *, names: bool, spell: Spell = lambda text, style: [Segment(text, style)]
) -> Iterator[Line]:
    """With line numbers. Without `names`, the files' headers are left out."""
    old = new = old_left = new_left = hunks = 0
    for line in text.removesuffix("\n").split("\n"):
        inside = old_left > 0 or new_left > 0
        if hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            if hunks:
                yield [Segment("   ⋮", FAINT)]
            hunks += 1
        elif inside and (sign := line[:1] or " ") in "+- ":
            style = {"+": GOOD, "-": BAD}.get(sign, PLAIN)
            rows = wrap(spell(line[1:], style), width - 7, verbatim=True)
            rows = hang(Segment(f"{sign} ", style), rows)
            yield from hang(Segment(f"{old if sign == '-' else new:>4} ", FAINT), rows)
            if sign != "+":
                old, old_left = old + 1, old_left - 1
            if sign != "-":
                new, new_left = new + 1, new_left - 1
        elif line.startswith(("--- ", "+++ ")):
            hunks = 0
            if names:
                yield from wrap(spell(line, BOLD), width, verbatim=True)
        else:
            yield from wrap(spell(line, {"+": GOOD, "-": BAD}.get(line[:1], FAINT)), width, verbatim=True)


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
