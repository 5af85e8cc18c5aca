"""Markdown as lines. HTML stays text, and a link shows its address and is no terminal hyperlink."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine, table
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode as Node
from rich.segment import Segment
from rich.style import Style

from yuuki_runtime.terminal.drawing.code import source
from yuuki_runtime.terminal.drawing.lines import Line, cells, hang, plain, prose, wrap
from yuuki_runtime.terminal.drawing.styles import ACCENT, BOLD, CHOSEN, FAINT, PLAIN

_EMPHASIS = {"strong": BOLD, "em": Style(italic=True), "s": Style(strike=True), "link": Style(underline=True)}
# CommonMark leaves the stars of bold text that ends in punctuation unless a space follows, and Chinese has none.
_CHINESE_BOLD = re.compile(r"\*\*(?=[^*]*[“”\u3000-\u303f\uff00-\uffef])([^*]+)\*\*")
_LANGUAGE = re.compile(r"[\w+#-]*", re.ASCII)
_LONG_BLOCK_CHARACTERS = 2000
_GAP = 2
_NARROWEST_COLUMN = 4
# __init__ and 2*3*4
_LITERAL = re.compile(r"__[A-Za-z0-9]\w*?__|(?<=[A-Za-z0-9])\*(?=[A-Za-z0-9])", re.ASCII)


def markdown(text: str, width: int) -> list[Line]:
    return _spaced(_block(node, width) for node in _parsed(text))


class GrowingMarkdown:
    """A text that streams. Only its last two blocks are parsed again: the last may yet join the one before it.

    A long list or table is laid out again only once it has grown by a tenth. Until then its new lines are plain text.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self._settled_text = ""
        self._settled: list[Line] = []
        self._long: tuple[str, int, list[Line]] | None = None

    def lines(self, text: str) -> list[Line]:
        text = text.replace("\r\n", "\n").replace("\r", "\\r")
        if self._long:
            known, limit, lines = self._long
            if text.startswith(known) and len(text) < limit:
                return lines + (prose(new, self.width) if (new := text[len(known) :].rstrip()) else [])
        if not text.startswith(self._settled_text):
            self._settled_text, self._settled = "", []
        rest = text[len(self._settled_text) :]
        nodes = _parsed(rest)
        if len(nodes) > 2 and (span := nodes[-2].map):
            self._settled = _spaced([self._settled, *(_block(node, self.width) for node in nodes[:-2])])
            self._settled_text += "".join(f"{line}\n" for line in rest.split("\n")[: span[0]])
            nodes = nodes[-2:]
        lines = _spaced([self._settled, *(_block(node, self.width, growing=True) for node in nodes)])
        size, self._long = len(text) - len(self._settled_text), None
        costly = any(node.type in ("bullet_list", "ordered_list", "table") for node in nodes)
        if costly and size > _LONG_BLOCK_CHARACTERS:
            self._long = text, len(text) + size // 10, lines
        return lines


def _spaced(blocks: Iterable[list[Line]], *, tight: bool = False) -> list[Line]:
    lines: list[Line] = []
    for block in filter(None, blocks):
        lines += block if tight or not lines else [[], *block]
    return lines


def _block(node: Node, width: int, *, growing: bool = False) -> list[Line]:
    match node.type:
        case "heading":
            return wrap(_inline(node, CHOSEN if node.tag in ("h1", "h2") else BOLD), width)
        case "fence" | "code_block":
            language = next(iter(node.info.split()), "").lower()
            bar = Segment("│ ", FAINT)
            caption = [] if _LANGUAGE.fullmatch(info := node.info.strip()) else prose(info, width - 2, FAINT)
            code = source(node.content.removesuffix("\n"), language, width - 2, growing=growing)
            return hang(bar, [*caption, *code], bar)
        case "blockquote":
            bar = Segment("▎ ", FAINT)
            return hang(bar, _spaced(_block(child, width - 2) for child in node.children), bar)
        case "bullet_list" | "ordered_list":
            return list(chain.from_iterable(_items(node, width)))
        case "table":
            return list(_table(node, width))
        case "hr":
            return [[Segment("─" * min(width, 40), FAINT)]]
    return wrap(_inline(node, PLAIN), width)


def _items(node: Node, width: int) -> Iterator[list[Line]]:
    digits = max(len(item.info) for item in node.children)
    for item in node.children:
        marker = f"{item.info:>{digits}}. " if node.type == "ordered_list" else "• "
        lines = _spaced((_block(child, width - len(marker)) for child in item.children), tight=True)
        yield hang(Segment(marker, FAINT), lines or [[]])


def _table(node: Node, width: int) -> Iterator[Line]:
    rows = [row.children for section in node.children for row in section.children]
    texts = [[list(_inline(cell, BOLD if cell.type == "th" else PLAIN)) for cell in row] for row in rows]
    widths = [min(max(2, *map(cells, column)), width) for column in zip(*texts, strict=True)]
    while (total := sum(widths) + _GAP * (len(widths) - 1)) > width and max(widths) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    if total > width:
        for row in texts[1:] or [[[] for _ in widths]]:
            for name, value in zip(texts[0], row, strict=True):
                yield from wrap([*name, Segment(": "), *value], width)
            yield []
        return
    to_right = ["right" in str(cell.attrs.get("style")) for cell in rows[0]]
    for number, row in enumerate(texts):
        columns = [wrap(text, size) for text, size in zip(row, widths, strict=True)]
        for depth in range(max(map(len, columns))):
            line: Line = []
            for column, size, right in zip(columns, widths, to_right, strict=True):
                part = column[depth] if depth < len(column) else []
                padding = Segment(" " * (size - cells(part)))
                line += [*([padding, *part] if right else [*part, padding]), Segment(" " * _GAP)]
            yield line[:-1]
        if number == 0:
            yield [Segment((" " * _GAP).join("─" * size for size in widths), FAINT)]


def _inline(node: Node, style: Style) -> Iterator[Segment]:
    match node.type:
        case "text":
            for number, part in enumerate(_CHINESE_BOLD.split(node.content)):
                yield Segment(part, style + BOLD if number % 2 else style)
        case "code_inline":
            yield Segment(node.content, style + ACCENT)
        case "softbreak" | "hardbreak":
            yield Segment("\n")
        case _:
            spans = [span for child in node.children for span in _inline(child, style + _EMPHASIS.get(node.type))]
            yield from spans
            if node.type in ("link", "image"):
                address = _PARSER.normalizeLinkText(str(node.attrs.get("href") or node.attrs.get("src") or ""))
                if address != plain(spans):
                    yield Segment(f" ({address})", FAINT)
                if title := node.attrs.get("title"):
                    yield Segment(f' "{title}"', FAINT)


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
    """It departs from CommonMark wherever that would drop some of the text."""
    # A link's definition would never be shown.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.block.ruler.at("table", _whole_table, {"alt": ["paragraph"]})
    parser.inline.ruler.before("emphasis", "literal", _literal)
    return parser.disable(["reference", *without])


_PARSER = _parser()
_FLAT_PARSER = _parser("list", "blockquote", "code")


def _parsed(text: str) -> list[Node]:
    tokens = _PARSER.parse(text)
    # The parser skips whatever is nested deeper.
    if any(token.level >= _PARSER.options["maxNesting"] - 1 for token in tokens):
        tokens = _FLAT_PARSER.parse(text)
    return Node(tokens).children
