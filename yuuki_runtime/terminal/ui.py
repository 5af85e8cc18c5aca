"""What actions, keys and completion may use of the screen. `app.Terminal` lays it out and keeps it current."""

import logging
import time
from collections.abc import Awaitable
from typing import Any

from rich.style import Style
from textual import work
from textual.app import App
from textual.screen import ModalScreen

from yuuki_runtime.language import _, translated
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.terminal.clipboard import copy_on_mac
from yuuki_runtime.terminal.dictation import LiveDictation
from yuuki_runtime.terminal.drafts import DraftPrompt
from yuuki_runtime.terminal.drawing.styles import ACCENT, BAD
from yuuki_runtime.terminal.driver import Driver
from yuuki_runtime.terminal.history import PromptHistory
from yuuki_runtime.terminal.tabs import SessionTab, SessionTabs
from yuuki_runtime.terminal.timers import after
from yuuki_runtime.terminal.widgets.card import Card
from yuuki_runtime.terminal.widgets.composer import Composer
from yuuki_runtime.terminal.widgets.panel import Option
from yuuki_runtime.terminal.widgets.sheet import Sheet
from yuuki_runtime.terminal.widgets.transcript import Transcript

FRAME_SECONDS = 1 / 30


class Ui(App[None]):
    """`owns_runtime` says that quitting ends the runs, and `same_installation` that it has the UI's packages.

    The current tab's `draft` is always the composer's text.
    """

    composer: Composer

    def __init__(self, tabs: SessionTabs, *, owns_runtime: bool, same_installation: bool) -> None:
        super().__init__(driver_class=Driver)
        self.theme = "ansi-dark"
        self.tabs, self.client, self.history = tabs, tabs.client, PromptHistory()
        self.owns_runtime, self.same_installation = owns_runtime, same_installation
        self.transcript = Transcript(self.client.view, tabs.current, self.draw_soon, self.copy)
        self.card = Card(lambda: bool(self.tab.draft), self.draw_soon)
        self.remark: tuple[str, Style] | None = None
        self.dictation: LiveDictation | None = None
        self._next_frame, self._frame_due = 0.0, False

    @property
    def tab(self) -> SessionTab:
        return self.tabs.current

    @property
    def line_width(self) -> int:
        return self.size.width - 2

    @property
    def is_dictating(self) -> bool:
        return self.dictation is not None and not self.dictation.cancelled

    @work(description="an action")
    async def start(self, action: Awaitable[None]) -> None:
        """Do it beside the typing, and show a refusal."""
        try:
            await action
        except YuukiError as error:
            self.say(error.message, BAD)
        except Exception as error:
            logging.exception("An action of the terminal UI failed")
            self.say(_("Yuuki has a bug: {error!r}. See yuuki.log.").format(error=error), BAD)
        self.draw_soon()

    def say(self, text: str, style: Style = ACCENT) -> None:
        """It stays above the composer until the next prompt, command or Escape."""
        self.remark = translated(text), style
        self.draw_soon()

    async def ask(self, screen: ModalScreen[Any]) -> Any:
        try:
            return await self.push_screen_wait(screen)
        finally:
            self.card.hold()

    async def pick(self, title: str, options: list[Option], *, if_none: str) -> Any:
        """The chosen option's value, or None."""
        if not options:
            return self.say(if_none)
        return await self.ask(Sheet(title, options))

    def switch(self, tab: SessionTab) -> None:
        if tab is not self.tab:
            self.tabs.current = self.transcript.tab = tab
            self.composer.put(tab.draft)
            self.remark = None

    def take_draft(self) -> str:
        text, self.remark = self.composer.text, None
        self.composer.put("")
        return text

    def hand_back(self, tab: SessionTab, draft: DraftPrompt) -> None:
        """It is never joined to other text: if the draft is in use, it waits above it."""
        if tab.attachments or tab.draft:
            tab.returned.append(draft)
        else:
            tab.draft = draft.text
            tab.attachments += draft.attachments
            if tab is self.tab:
                self.composer.put(draft.text)
        self.draw_soon()

    def copy(self, text: str) -> None:
        self.copy_to_clipboard(text)
        copy_on_mac(text)
        self.say(_("Copied."))

    def draw(self) -> None:
        raise NotImplementedError

    def draw_soon(self) -> None:
        if not self._frame_due:
            self._frame_due = True
            after(max(self._next_frame - time.monotonic(), 0.001), self, self._frame)

    def _frame(self) -> None:
        self._frame_due, began = False, time.monotonic()
        self.draw()
        # However slow a frame is, keys get most of the time.
        self._next_frame = began + max(FRAME_SECONDS, 4 * (time.monotonic() - began))
