"""Reads one word by bash's rules of quoting."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Part(NamedTuple):
    """The text of a `variable` is its name. An `output` is that of a substitution. A `guess` may be wrong."""

    kind: Literal["text", "variable", "output", "guess"]
    text: str
    quoted: bool


Word = tuple[Part, ...]

_EXPANSIONS = r"""
    | \$(?P<name>[A-Za-z_]\w*|[0-9?$!#@*-]) | \$\{(?P<braced>[A-Za-z_]\w*)\}
    | (?P<opening>\$\() | `(?P<backticks>(?:[^`\\]|\\.)*+)` | (?P<dollar>\$(?![{\[\\'"])|\$\Z)
"""
_FLAGS = re.VERBOSE | re.DOTALL | re.ASCII
_BARE = re.compile(
    r"""(?P<plain>[^ \t\n|&;()<>\\'"$`]+) | \\(?P<escaped>.) | '(?P<literal>[^']*)' | (?P<quote>\$?")
    | \$'(?P<ansi>(?:[^'\\]|\\.)*+)' | (?P<process>[<>]\()"""
    + _EXPANSIONS,
    _FLAGS,
)
_QUOTED = re.compile(
    r"""(?P<plain>[^"\\$`]+|\\(?![$`"\\\n])|\$(?=['"])) | \\(?P<escaped>.) | (?P<quote>")""" + _EXPANSIONS, _FLAGS
)


@dataclass
class Reading:
    parts: list[Part] = field(default_factory=list)
    # The commands that its substitutions run.
    scripts: list[str] = field(default_factory=list)
    # Where those stand in the text, for each that is in brackets and whose end is known.
    bodies: list[tuple[int, int]] = field(default_factory=list)
    # False if it holds an expansion that is not understood, or bash would not read it as one word.
    certain: bool = True


def read_word(text: str, start: int, end: int, closings: Mapping[int, int], *, heredoc: bool = False) -> Reading:
    reading, quoted, at = Reading(), heredoc, start
    while at < end:
        found = (_QUOTED if quoted else _BARE).match(text, at, end)
        if not found:
            reading.parts.append(Part("guess", text[at], True))
            reading.certain, at = False, at + 1
            continue
        kind, at = found.lastgroup or "", found.end()
        value = found[kind]
        match kind:
            case "plain":
                reading.parts.append(Part("text", value, quoted))
            case "literal" | "escaped" | "dollar":
                reading.parts.append(Part("text", "" if found[0] == "\\\n" else value, True))
            case "quote":
                reading.parts.append(Part("text" if value == '"' else "guess", "", True))
                quoted = heredoc or not quoted
            case "ansi":
                reading.parts.append(_ansi(value))
            case "name" | "braced":
                reading.parts.append(Part("variable", value, quoted))
            case "backticks":
                reading.certain &= "\\" not in value
                reading.scripts.append(re.sub(r"\\([$`\\])", r"\1", value))
                reading.parts.append(Part("output", "", quoted))
            case _:
                closing = closings.get(at - 1, end + 1)
                # `$((` is arithmetic, which evaluates what a variable holds.
                if closing <= end and text[at : at + 1] != "(":
                    reading.bodies.append((at, closing - 1))
                else:
                    reading.certain = False
                reading.scripts.append(text[at : closing - 1] if closing <= end else text[at:end])
                reading.parts.append(Part("output", "", quoted))
                at = min(closing, end)
    reading.certain &= quoted == heredoc
    return reading


def _ansi(body: str) -> Part:
    def decoded(escape: re.Match[str]) -> str:
        code = escape[1]
        if code[0].isdigit():
            return chr(int(code, 8))
        return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)

    simple = re.fullmatch(r"(?:[^\\]|\\[ntr\\'\"])*+", body)
    value = re.sub(r"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|u00[0-9a-fA-F]{2}|[ntr\\'\"])", decoded, body)
    return Part("text" if simple else "guess", value.partition("\0")[0], True)
