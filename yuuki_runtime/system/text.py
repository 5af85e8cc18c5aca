"""Text from a model, a tool or a file, made safe for a terminal."""

import re

_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def _spelled(character: str) -> str:
    return character.encode("unicode_escape").decode()


def inert(text: str) -> str:
    """Spell out whatever would move the cursor, restyle the terminal or reorder the line."""
    return re.sub(_CONTROLS, lambda found: _spelled(found[0]), text.replace("\r\n", "\n"))


def revealed(text: str) -> str:
    """For what a person approves: also spell out every character that cannot be seen."""
    return "".join(char if char.isprintable() or char in "\n\t" else _spelled(char) for char in text)


def one_line(text: str, width: int = 100) -> str:
    line = inert(" ".join(text[: width * 4].split()))
    return line if len(line) <= width else line[: width - 1] + "…"
