"""Output as the docs show it: with lines and fields left out, and `…` for any text."""

import re


def fits(shown, real):
    if isinstance(shown, dict):
        return isinstance(real, dict) and all(name in real and fits(shown[name], real[name]) for name in shown)
    return shown in (real, "…")


def abridges(shown, real):
    """Whether each line that is shown fits a real one, in order."""
    rest = iter(real)
    return all(any(fits(line, candidate) for candidate in rest) for line in shown)


def shows(shown, screen):
    """The same for the text of a terminal, whose spacing depends on its width."""
    wanted, real = ([" ".join(line.split()) for line in text.splitlines()] for text in (shown, screen))
    patterns = (".*".join(map(re.escape, line.split("…"))) for line in wanted if line)
    rest = iter(real)
    return all(any(re.fullmatch(pattern, line) for line in rest) for pattern in patterns)
