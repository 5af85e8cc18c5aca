"""Output as the docs show it: with lines and fields left out, and `…` for any text."""


def fits(shown, real):
    if isinstance(shown, dict):
        return isinstance(real, dict) and all(name in real and fits(shown[name], real[name]) for name in shown)
    return shown in (real, "…")


def abridges(shown, real):
    """Whether each line that is shown fits a real one, in order."""
    rest = iter(real)
    return all(any(fits(line, candidate) for candidate in rest) for line in shown)
