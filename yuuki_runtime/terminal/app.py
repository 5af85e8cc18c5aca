"""The screen, kept in step with the client's view."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Static

from yuuki_runtime.client import Changed, Cleared, Lost, Restored, Speech, Trouble, YuukiError
from yuuki_runtime.client.events import News
from yuuki_runtime.language import _
from yuuki_runtime.protocol.records import Approval, Question, Record, Run, Session
from yuuki_runtime.protocol.status import is_open
from yuuki_runtime.system.text import inert
from yuuki_runtime.terminal import dictation, status
from yuuki_runtime.terminal.actions import dictating, models, prompting, sessions
from yuuki_runtime.terminal.completion import Completion
from yuuki_runtime.terminal.drafts import DraftPrompt
from yuuki_runtime.terminal.drawing.lines import prose
from yuuki_runtime.terminal.drawing.styles import BAD, WARNING
from yuuki_runtime.terminal.keyboard import Keyboard
from yuuki_runtime.terminal.tabs import SessionTab, SessionTabs
from yuuki_runtime.terminal.timers import after
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.composer import Composer
from yuuki_runtime.terminal.widgets.panel import Panel

RETRY_SECONDS = 1
SAVE_SECONDS = 0.25
# For so long after a key, the user is taken to be watching. Not every terminal says when it loses the focus.
WATCHING_SECONDS = 10
MAX_REMARK_ROWS = 8
# The rules around the composer, and the transcript's last two lines.
SPARED_ROWS = 4


class Terminal(Ui):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, tabs: SessionTabs, *, owns_runtime: bool = True, same_installation: bool = True) -> None:
        super().__init__(tabs, owns_runtime=owns_runtime, same_installation=same_installation)
        self._completion = Completion(self)
        self._keyboard = Keyboard(self, self._completion)
        self.composer = Composer(self._keyboard.claim, self._claim_paste, self._edited)
        self._activity, self._footer = Panel(id="activity"), Panel(id="footer")
        self._feed = self.client.events()
        self._keeping = AsyncExitStack()
        self._save_due = self._fetching = self._dictation_lost = False
        tabs.on_return, tabs.on_change = self._returned, self.draw_soon

    def compose(self) -> ComposeResult:
        yield self.transcript
        yield self.card
        yield self._activity
        yield Horizontal(Static("❯", id="mark"), self.composer, id="prompt")
        yield self._footer

    def on_load(self) -> None:
        # The first frame may come before the mount.
        self._spinner = self.set_interval(status.TICK_SECONDS, self.draw_soon, pause=True)

    async def on_mount(self) -> None:
        self.composer.focus()
        # A draft that is there already came from the command line. One that an earlier terminal left is never sent.
        self.composer.put(prompt := self.tab.draft)
        await self._keeping.enter_async_context(self.tabs.keeping())
        if self.tab.session_id:
            self.tabs.reload(self.tab.session_id)
        if problem := self.tabs.settings_error or self.client.warning:
            self.say(problem, WARNING)
        self.run_worker(self._listen())
        self.start(self._begin(prompt))

    async def on_unmount(self) -> None:
        await self._keeping.aclose()

    async def _begin(self, prompt: str) -> None:
        await models.first_start(self)
        if prompt and self.composer.text == inert(prompt):
            self._keyboard.submit(queue=True)

    def draw(self) -> None:
        if not self.transcript.is_attached:
            return
        tab = self.tab
        for each in self.tabs.all:
            if records := each.collect_handed_back():
                self.start(self.tabs.take_back(each, records))
        if not self._save_due and self.tabs.has_unsaved():
            self._save_due = True
            after(SAVE_SECONDS, self, self._save)
        self.transcript.greeting = status.greeting(self.tabs, self.line_width)
        self.transcript.update()
        asked, before = tab.outline.asking(), self.card.asked
        below = len(self._activity.lines) + self.composer.size.height + len(self._footer.lines)
        self.card.present(asked, self.size.height - below - SPARED_ROWS)
        if asked and asked.cut and not (before and before.id == asked.id):
            self.start(prompting.read_whole(self, asked))
        self._draw_surroundings()
        opened = self.client.open_sessions.get(tab.session_id or "") if self.client.state == "connected" else None
        if opened and opened.more and not self._fetching and self.transcript.at_start:
            self._fetching = True
            self.start(self._fetch(tab))
        run = tab.outline.active_run()
        (self._spinner.resume if opened and run and run.status != "waiting" else self._spinner.pause)()

    def on_click(self) -> None:
        if self._activity.region.contains_point(self.mouse_position):
            self.tab.scroll = None
            self.draw_soon()

    async def action_quit(self) -> None:
        self.start(sessions.leave(self, ""))

    def _fatal_error(self) -> None:
        # Textual's own report prints every local variable, and one of them may be a key. It has no public hook.
        logging.exception("The terminal UI crashed")
        self.panic(_("Yuuki has a bug. See yuuki.log in its data folder."))

    def _draw_surroundings(self) -> None:
        width = self.line_width
        lines = status.activity(self.tabs, width, tools_only=self.transcript.tools_only)
        lines += self.dictation.rows(width) if self.dictation else []
        if self.remark:
            lines += prose(self.remark[0], width, self.remark[1])[:MAX_REMARK_ROWS]
        self._activity.show(lines)
        self._footer.show(self._completion.rows(width) or [status.footer(self.tabs, width)])
        run = self.tab.outline.active_run()
        hint = _("Steer with enter, or queue with tab") if run and run.kind == "prompt" else _("Ask anything")
        if self.tabs.can("speech.start") and not (run or self.is_dictating):
            hint = _("Ask anything, or dictate with {key}").format(key=dictation.KEY)
        self.composer.placeholder = _("Type an answer") if self.card.takes_text else "" if self.card.asked else hint

    def _edited(self, by_user: bool) -> None:
        self.tab.draft = self.composer.text
        # A list that the user has not asked for would take the next Enter or arrow key.
        (self._completion.follow if by_user else self._completion.close)()
        self.draw_soon()

    def _save(self) -> None:
        self._save_due = False
        self.tabs.save()

    def _returned(self, tab: SessionTab, draft: DraftPrompt, error: YuukiError | None) -> None:
        self.hand_back(tab, draft)
        if error and error.code == "no_model":
            self.start(models.choose_model(self, ""))
        elif error:
            self.say(error.message, BAD)

    def _claim_paste(self, text: str) -> bool:
        self.card.aimed = False
        self.card.hold()
        return prompting.attach_dropped(self, text)

    async def _fetch(self, tab: SessionTab) -> None:
        """Load the page above the screen."""
        try:
            if tab.session_id and tab.session_id in self.client.open_sessions:
                await self.client.load_older(tab.session_id)
        except YuukiError as error:
            self.say(error.message, BAD)
            await asyncio.sleep(RETRY_SECONDS)
        self._fetching = False

    async def _listen(self) -> None:
        with self._feed as feed:
            async for news in feed:
                self._take(news)
                self.draw_soon()

    def _take(self, news: News) -> None:
        match news:
            case Changed(record):
                self._changed(record)
            case Cleared(session_id):
                self.tabs.reload(session_id)
            case Trouble(error=error):
                self.say(error.message, BAD)
            case Speech():
                dictating.hear(self, news)
            case Lost():
                self._dictation_lost |= self.is_dictating
                self.dictation = None
            case Restored():
                lost, self._dictation_lost = self._dictation_lost, False
                text = status.restored(self.client)
                self.say(text + " " + _("The dictation was lost.") if lost else text, WARNING)

    def _changed(self, record: Record) -> None:
        if not (tab := self.tabs.by_session.get(record.session_id)):
            return
        was_open = record.id in tab.outline.open_ids
        tab.take(record)
        is_watching = self.app_focus and time.monotonic() - self._keyboard.pressed_at < WATCHING_SECONDS
        if not is_watching and _needs_user(record, tab, was_open=was_open):
            self.bell()
        if isinstance(record, Session) and record.removed and tab is self.tab:
            self.switch(self.tabs.blank)
            self.tabs.forget(tab)
            self.say(_("The session was deleted."))


def _needs_user(record: Record, tab: SessionTab, *, was_open: bool) -> bool:
    """Something new is asked, or the last run in the queue has ended by itself."""
    if isinstance(record, Approval | Question):
        return is_open(record) and not was_open
    if not isinstance(record, Run) or is_open(record) or not was_open or record.status == "cancelled":
        return False
    return not any(isinstance(other, Run) for other in tab.outline.open_records())
