"""Markdown as a tree. It departs from CommonMark wherever that would drop some of the text."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine, table
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode as Node

# __init__ and 2*3*4
_LITERAL = re.compile(r"__[A-Za-z0-9]\w*?__|(?<=[A-Za-z0-9])\*(?=[A-Za-z0-9])", re.ASCII)


def _literal(state: StateInline, silent: bool) -> bool:
    if not (found := _LITERAL.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _whole_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    first = len(state.tokens)
    if not table(state, start, end, silent):
        return False
    rows: dict[int, list[int]] = {}
    for number, token in enumerate(state.tokens[first:], first):
        if token.type == "inline" and token.map:
            rows.setdefault(token.map[0], []).append(number)
    for line, numbers in rows.items():
        parts = escapedSplit(getLine(state, line).strip())
        parts = parts[not parts[0] : len(parts) - (not parts[-1])]
        if len(parts) > len(numbers):
            for number, text in zip(numbers, _joined(parts, len(numbers)), strict=True):
                state.tokens[number].content = text.strip()
    return True


def _joined(parts: list[str], count: int) -> list[str]:
    """A bar inside code divides nothing, and the last cell takes whatever is still left over."""
    while len(parts) > count:
        at = next((at for at, part in enumerate(parts[: count - 1]) if part.count("`") % 2), count - 1)
        parts[at : at + 2] = ["|".join(parts[at : at + 2])]
    return parts


def _parser(*without: str) -> MarkdownIt:
    # A link's definition would never be shown.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.block.ruler.at("table", _whole_table, {"alt": ["paragraph"]})
    parser.inline.ruler.before("emphasis", "literal", _literal)
    return parser.disable(["reference", *without])


PARSER = _parser()
_FLAT_PARSER = _parser("list", "blockquote", "code")


def parsed(text: str) -> list[Node]:
    tokens = PARSER.parse(text)
    # The parser skips whatever is nested deeper.
    if any(token.level >= PARSER.options["maxNesting"] - 1 for token in tokens):
        tokens = _FLAT_PARSER.parse(text)
    return Node(tokens).children
