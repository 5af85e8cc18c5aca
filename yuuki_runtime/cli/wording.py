"""Columns that line up in any script, and answers to yes-or-no questions."""

import os
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Sequence


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def padded(text: str, width: int) -> str:
    return text + " " * (width - _columns(text))


def aligned(rows: Iterable[Sequence[str]], figures: int = 0) -> list[str]:
    """A text for each row. The last `figures` columns are set to the right.

    Columns that do not fit the terminal go on further lines, since it would break them inside a word.
    """
    table = list(rows)
    widths = [max(map(_columns, column)) for column in zip(*table, strict=True)]
    room = shutil.get_terminal_size().columns if os.isatty(1) else sys.maxsize
    starts, used = [], 0
    for width in widths:
        if used and used + 2 + width > room:
            starts.append("\n  ")
            used = 2 + width
        else:
            starts.append("  " if starts else "")
            used += len(starts[-1]) + width

    def cell(index: int, text: str) -> str:
        gap = " " * (widths[index] - _columns(text))
        return starts[index] + (text + gap if index < len(widths) - figures else gap + text)

    def trimmed(text: str) -> str:
        return "\n".join(filter(None, (line.rstrip(" ") for line in text.split("\n"))))

    return [trimmed("".join(cell(index, text) for index, text in enumerate(row))) for row in table]


def plain_answer(typed: str) -> str:
    """Lower case, with `y` and `n` for a yes and a no. An input method may have given wide letters or Chinese."""
    answer = unicodedata.normalize("NFKC", typed).strip().lower()
    if answer in ("yes", "ok", "是", "是的", "好", "好的", "允许", "同意"):
        return "y"
    return "n" if answer in ("no", "否", "不", "拒绝") else answer


def is_yes(typed: bytes) -> bool:
    return plain_answer(typed.decode(errors="replace")) == "y"
