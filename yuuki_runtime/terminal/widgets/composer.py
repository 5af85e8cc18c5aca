"""Where the user types. It always has the focus, so nothing that appears can take keys away from it."""

from collections.abc import Callable

from textual import events, on
from textual.widgets import TextArea

from yuuki_runtime.system.text import inert

MAX_ROWS = 10


class Composer(TextArea):
    """`claim_key` and `claim_paste` see each event first, and return whether they have dealt with it.

    `edited` is called at once after each change, and is told whether the user typed it.
    """

    def __init__(
        self,
        claim_key: Callable[[events.Key], bool],
        claim_paste: Callable[[str], bool],
        edited: Callable[[bool], None],
    ) -> None:
        super().__init__(compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self._claim_key, self._claim_paste, self._edited = claim_key, claim_paste, edited

    @property
    def before_cursor(self) -> str:
        """On its line."""
        row, column = self.cursor_location
        return self.document[row][:column]

    def put(self, text: str) -> None:
        self.load_text(inert(text))
        self.move_cursor(self.document.end)
        self.fit()
        self._edited(False)

    def add(self, text: str) -> None:
        """At the cursor, as if typed."""
        self.replace(inert(text), *self.selection, maintain_selection_offset=False)

    def append(self, text: str) -> None:
        """At the end. The cursor stays where the user is typing."""
        cursor = self.selection
        self.insert(inert(text), self.document.end)
        self.selection = cursor
        self._edited(False)

    def erase(self, count: int) -> None:
        row, column = self.cursor_location
        self.delete((row, column - count), (row, column), maintain_selection_offset=False)

    @on(TextArea.Changed)
    def fit(self) -> None:
        rows = min(self.wrapped_document.height, MAX_ROWS)
        if not self.styles.height or self.styles.height.value != rows:
            self.styles.height = rows
            self.call_after_refresh(self.scroll_cursor_visible)

    def on_resize(self) -> None:
        self.call_later(self.fit)

    async def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        if self._claim_key(event):
            pass
        elif event.is_printable and event.character:
            self.add(event.character)
        elif active := self.screen.active_bindings.get(event.key):
            # Textual would let it bubble up first, and the letters typed after a backspace would overtake it.
            await self.app.run_action(active.binding.action, active.node)
        self._edited(True)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        if not self._claim_paste(event.text):
            self.add(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        self._edited(True)
