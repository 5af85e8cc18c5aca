"""What the UI keeps for each session that the user has visited, and the way of a prompt there and back."""

import asyncio
import re
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import msgspec

from yuuki_runtime.client import Client, YuukiError
from yuuki_runtime.client.outbox import Outbox, Prompt
from yuuki_runtime.config.home import DRAFTS, file_name
from yuuki_runtime.language import _
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import Attachment, SettingsGet
from yuuki_runtime.protocol.records import Record, Run, Session, Steer
from yuuki_runtime.protocol.results import SettingsView
from yuuki_runtime.terminal.drafts import DraftFiles, DraftPrompt, Unsent, draft_of
from yuuki_runtime.terminal.outline import Outline
from yuuki_runtime.terminal.widgets.scroll import Place

# A path has a second slash.
_COMMAND = re.compile(r"/([^\s/]+)(?:\s|$)")


@dataclass(eq=False)
class SessionTab:
    """Without a `session_id`, the first prompt makes the session, so that looking around leaves no empty one.

    `scroll` is the entry and the line of it at the top of the screen, or None while the reader follows the end.
    `returned` are the prompts that have come back and wait for the draft to be free. `keys` are those of the prompts
    sent from here that may yet come back.
    """

    outline: Outline
    session_id: str | None = None
    draft: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    returned: list[DraftPrompt] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    scroll: Place | None = None
    toggled: set[str] = field(default_factory=set)
    stopping: str | None = None
    _handed_back: dict[int, Run | Steer] = field(default_factory=dict)

    @property
    def unsent(self) -> Unsent:
        drafts = DraftPrompt(self.draft, tuple(self.attachments)), *self.returned
        return Unsent(tuple(filter(None, drafts)), frozenset(self.keys))

    def take(self, record: Record) -> None:
        self.outline.put(record)
        if isinstance(record, Run | Steer) and record.key in self.keys and record.status not in ("queued", "pending"):
            if "handed_back" in (record.status, getattr(record, "reason", None)):
                self._handed_back[record.pos] = record
            else:
                self.keys.discard(record.key)

    def collect_handed_back(self) -> list[Run | Steer]:
        """What has come back since the last call, in the order that it was written."""
        # A cancel hands back the queued prompts a moment before the steers.
        if not self._handed_back or self.outline.awaits_steer():
            return []
        records, self._handed_back = self._handed_back, {}
        return [records[pos] for pos in sorted(records)]


@dataclass
class Choices:
    """For a session that is yet to be made. None leaves it to the runtime."""

    workspace: str | None = None
    model: str | None = None
    mode: str | None = None
    reasoning: str | None = None
    replaces: str | None = None


class SessionTabs:
    """Drafts and unsent prompts are kept in `folder`.

    The screen sets `on_return`, which hears of each prompt that comes back and why, and `on_change`.
    """

    def __init__(self, client: Client, folder: Path) -> None:
        self.client, self.outbox = client, Outbox(client)
        self.choices = Choices()
        self.defaults: dict[str, Any] = {}
        self.settings_error: str | None = None
        self.by_session: dict[str, SessionTab] = {}
        self.blank = self.current = SessionTab(Outline(client.view))
        self.on_return: Callable[[SessionTab, DraftPrompt, YuukiError | None], None] = lambda tab, draft, error: None
        self.on_change: Callable[[], None] = lambda: None
        self._folder = folder
        self._files: DraftFiles | None = None
        self._progress = asyncio.Event()

    @property
    def session(self) -> Session | None:
        session_id = self.current.session_id
        return cast(Session, self.client.view[session_id]) if session_id and session_id in self.client.view else None

    @property
    def in_force(self) -> Choices:
        if session := self.session:
            return Choices(session.workspace, session.model, session.mode, session.reasoning)
        chosen, default = self.choices, self.defaults.get
        model, mode = chosen.model or default("model"), chosen.mode or default("mode")
        return Choices(chosen.workspace, model, mode, chosen.reasoning)

    @property
    def where(self) -> dict[str, str | None]:
        """The field that tells a command which project is meant."""
        session_id = self.current.session_id
        return {"sessionId": session_id} if session_id else {"workspace": self.choices.workspace}

    @property
    def all(self) -> list[SessionTab]:
        return [self.blank, *self.by_session.values()]

    @property
    def storage_problem(self) -> str:
        """Why what is unsent would not outlast the UI."""
        return (self._files.problem if self._files else "") or self.outbox.problem

    def can(self, op: str) -> bool:
        """`serve --replay` and `--load` know nothing of folders, settings and keys, and the UI can do without."""
        return op in self.client.runtime.capabilities

    async def begin(self, choices: Choices, resume: str | None = None, latest: bool = False) -> None:
        """Raises if the flags cannot be followed."""
        await self.client.watch_sessions()
        await self.enter(choices.workspace)
        self.choices = replace(choices, workspace=self.choices.workspace)
        if latest:
            found = (await self.client.list_sessions(workspace=self.choices.workspace or ".", limit=1)).sessions
            if not found:
                raise YuukiError("not_found", _("This workspace has no session to continue. Leave out --continue."))
            resume = found[0].id
        if resume:
            self.current = await self.open(resume)
            moved = self.choices.workspace if choices.workspace and not latest else None
            if any((changes := vars(replace(choices, workspace=moved))).values()):
                await self.choose(**changes)

    @asynccontextmanager
    async def keeping(self) -> AsyncIterator[None]:
        """Prompts are sent and drafts are saved inside it. It begins with what ended terminals have left."""
        unsent = self._folder / "outbox" / file_name(self.choices.workspace or "")
        self.outbox = Outbox(self.client, unsent, on_change=self._moved, check=self._require_command)
        with closing(DraftFiles(self._folder / DRAFTS)) as self._files:
            try:
                async with self.outbox:
                    for tab in self.all:
                        self._restore(tab)
                    yield
            finally:
                self.save()
                self._files = None

    def has_unsaved(self) -> bool:
        return self._files is not None and self._unsent() != self._files.saved

    def save(self, *, wait: bool = False) -> None:
        if self._files:
            written = self._files.save(self._unsent())
            if wait:
                written.result()

    async def enter(self, workspace: str | None) -> None:
        """Make this the folder of new sessions."""
        if self.can("path.list"):
            workspace = (await self.client.request("path.list", path=workspace))["path"]
        self.choices.workspace = workspace
        self._restore(self.blank)
        await self.read_settings()

    async def read_settings(self) -> None:
        if self.can("settings.get"):
            settings = await self.client.call(SettingsGet(workspace=self.choices.workspace), SettingsView)
            self.defaults, self.settings_error = settings.effective or {}, settings.error

    async def open(self, session_id: str) -> SessionTab:
        await self.client.open_session(session_id)
        if session_id not in self.by_session:
            self._adopt(tab := SessionTab(Outline(self.client.view)), session_id)
            self._restore(tab)
        return self.by_session[session_id]

    async def choose(self, **fields: str | None) -> None:
        """Change the session's model, mode, reasoning or workspace, or those of the session to come."""
        tab = self.current
        # A first prompt that is on its way is making the session that is meant.
        while not tab.session_id and self.on_their_way(tab):
            self._progress.clear()
            await self._progress.wait()
        if tab.session_id:
            await self.client.request("session.update", sessionId=tab.session_id, **fields)
        else:
            vars(self.choices).update(fields)
            if self.choices.reasoning == "default":
                self.choices.reasoning = None

    def send(self, tab: SessionTab, draft: DraftPrompt, *, queue: bool) -> None:
        """While the model works, the runtime takes it as a steer if it can, unless it is to `queue`."""
        prompt = Prompt(text=draft.text, attachments=msgspec.to_builtins(list(draft.attachments)), key=uuid.uuid4().hex)
        prompt.session_id, prompt.if_busy = tab.session_id, "queue" if queue else "steer"
        if not tab.session_id:
            # Two quick prompts must not make two sessions.
            chosen = {name: value for name, value in vars(self.choices).items() if value} | {"key": prompt.key}
            prompt.new_session = next((each.new_session for each in self.on_their_way(tab)), chosen)
            self.choices.replaces = None
        tab.keys.add(prompt.key)
        self.outbox.add(prompt)
        self.save()

    def on_their_way(self, tab: SessionTab) -> list[Prompt]:
        """The prompts that the runtime does not have yet."""
        return [each for each in self.outbox.prompts if each.state != "returned" and self._tab_of(each) is tab]

    async def take_back(self, tab: SessionTab, records: Sequence[Run | Steer]) -> None:
        """Each returns whole, with its attachments."""
        for record in records:
            # The text of a retry is the runtime's own.
            if isinstance(record, Steer) or (record.kind == "prompt" and not record.retry_of) or record.text[:1] == "!":
                await self.outbox.restore(codec.to_builtins(record))
            tab.keys.discard(record.key or "")

    def forget(self, tab: SessionTab) -> None:
        """Its session is gone, so what was typed there goes to the next one."""
        self.by_session.pop(tab.session_id or "", None)
        for draft in tab.unsent.drafts:
            self.on_return(self.blank, draft, None)

    def reload(self, session_id: str) -> None:
        """After its records have left the view."""
        if tab := self.by_session.get(session_id):
            tab.outline, tab.scroll = Outline(self.client.view), None
            self._adopt(tab, session_id)

    def _place(self, tab: SessionTab) -> str:
        return tab.session_id or self.choices.workspace or ""

    def _unsent(self) -> dict[str, Unsent]:
        return {self._place(tab): unsent for tab in self.all if (unsent := tab.unsent)}

    def _restore(self, tab: SessionTab) -> None:
        if not self._files:
            return
        for left in self._files.take_over(self._place(tab)):
            tab.keys |= left.keys
            for draft in left.drafts:
                self.on_return(tab, draft, None)
        if tab.session_id and tab.keys:
            self._adopt(tab, tab.session_id)
        self.save()
        for prompt in [each for each in self.outbox.prompts if each.state == "returned"]:
            self._moved(prompt)

    def _tab_of(self, prompt: Prompt) -> SessionTab | None:
        """None for one that an ended terminal sent to a session that is not open here."""
        sender = next((tab for tab in self.all if prompt.key in tab.keys), None)
        return sender or (self.by_session.get(prompt.session_id) if prompt.session_id else self.blank)

    def _moved(self, prompt: Prompt) -> None:
        tab = self._tab_of(prompt)
        if tab and prompt.state == "delivered" and prompt.session_id and not tab.session_id:
            self.blank = SessionTab(Outline(self.client.view))
            self._adopt(tab, prompt.session_id)
        elif tab and prompt.state == "returned":
            tab.keys.discard(prompt.key)
            self.on_return(tab, draft_of(prompt), YuukiError(**prompt.error) if prompt.error else None)
            # It is in the drafts' file before it leaves the outbox's.
            self.save(wait=True)
            self.outbox.remove(prompt.key)
        self._progress.set()
        self.on_change()

    async def _require_command(self, prompt: Prompt) -> None:
        if (named := _COMMAND.match(prompt.text)) and self.can("command.list"):
            workspace = (prompt.new_session or {}).get("workspace")
            where = {"sessionId": prompt.session_id} if prompt.session_id else {"workspace": workspace}
            await self.client.request("command.list", name=named[1], **where)

    def _adopt(self, tab: SessionTab, session_id: str) -> None:
        tab.session_id, self.by_session[session_id] = session_id, tab
        for record in self.client.view.records(session_id):
            tab.take(record)
