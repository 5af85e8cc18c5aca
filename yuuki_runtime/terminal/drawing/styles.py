"""Only the terminal's own colours, so that its theme holds, whether light or dark."""

from rich.style import Style

PLAIN = Style()
BOLD = Style(bold=True)
FAINT = Style(dim=True)
ASIDE = Style(dim=True, italic=True)
ACCENT = Style(color="cyan")
CHOSEN = Style(color="cyan", bold=True)
GOOD = Style(color="green")
BAD = Style(color="red")
WARNING = Style(color="yellow")
HIDDEN = Style(color="red", reverse=True)
