"""What the UI keeps for each session that the user has visited, and the commands that a prompt turns into."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

from yuuki_runtime.client import Client, YuukiError
from yuuki_runtime.protocol.commands import Attachment, SettingsGet
from yuuki_runtime.protocol.records import Record, Run, Session, Steer
from yuuki_runtime.protocol.results import SettingsView
from yuuki_runtime.terminal.outline import Outline, OutlineEntry

ScrollPosition = tuple[OutlineEntry, int]
# A path has a second slash.
_COMMAND = re.compile(r"/([^\s/]+)(?:\s|$)")
# After these, it is certain that nothing has begun.
_REFUSALS = ("no_model", "unknown_provider", "missing_key", "invalid_command", "bad_attachment")


@dataclass(eq=False)
class SessionTab:
    """Without a `session_id`, the first prompt makes the session, so that looking around leaves no empty one.

    `scroll` is the entry and the line of it at the top of the screen, or None while the reader follows the end.
    `opened_at` is the session's `seq` when it was opened: anything later has happened before the user's eyes.
    """

    outline: Outline
    session_id: str | None = None
    opened_at: int = 0
    draft: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    scroll: ScrollPosition | None = None
    toggled: set[str] = field(default_factory=set)
    stopping: str | None = None
    queued_attachments: dict[str, list[Attachment]] = field(default_factory=dict)
    _returned: set[str] = field(default_factory=set)
    _returning: dict[int, str] = field(default_factory=dict)

    def take(self, record: Record) -> None:
        self.outline.put(record)
        match record:
            case Steer(status="handed_back") | Run(reason="handed_back"):
                if record.seq > self.opened_at and record.id not in self._returned:
                    self.take_back(record)
            case Run(status="running"):
                self.queued_attachments.pop(record.id, None)

    def take_back(self, record: Run | Steer) -> None:
        self._returned.add(record.id)
        if not isinstance(record, Run) or record.kind == "prompt" or record.text.startswith("!"):
            self._returning[record.pos] = record.text
        self.attachments += self.queued_attachments.pop(record.id, [])

    def collect_returned(self, *, at_once: bool = False) -> str:
        """What has come back since the last call, in the order that it was written."""
        # A cancel hands back the queued prompts a moment before the steers.
        if not at_once and any(isinstance(record, Steer) for record in self.outline.unsent()):
            return ""
        returning, self._returning = self._returning, {}
        return "\n".join(text for _, text in sorted(returning.items()))


@dataclass
class Choices:
    """For a session that is yet to be made. None leaves it to the runtime."""

    workspace: str | None = None
    model: str | None = None
    mode: str | None = None


class SessionTabs:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.choices = Choices()
        self.defaults: dict[str, Any] = {}
        self.settings_error: str | None = None
        self.by_session: dict[str, SessionTab] = {}
        self.blank = self.current = SessionTab(Outline(client.view))
        # Two quick prompts must not make two sessions.
        self._sending = asyncio.Lock()

    @property
    def session(self) -> Session | None:
        session_id = self.current.session_id
        return cast(Session, self.client.view[session_id]) if session_id and session_id in self.client.view else None

    @property
    def in_force(self) -> Choices:
        if session := self.session:
            return Choices(session.workspace, session.model, session.mode)
        chosen, default = self.choices, self.defaults.get
        return Choices(chosen.workspace, chosen.model or default("model"), chosen.mode or default("mode"))

    @property
    def where(self) -> dict[str, str | None]:
        """The field that tells a command which project is meant."""
        session_id = self.current.session_id
        return {"sessionId": session_id} if session_id else {"workspace": self.choices.workspace}

    def can(self, op: str) -> bool:
        """`serve --replay` and `--load` know nothing of folders, settings and keys, and the UI can do without."""
        return op in self.client.runtime.capabilities

    async def begin(self, choices: Choices, resume: str | None = None, latest: bool = False) -> None:
        """Raises if the flags cannot be followed."""
        await self.client.watch_sessions()
        await self.enter(choices.workspace)
        self.choices.model, self.choices.mode = choices.model, choices.mode
        if latest:
            found = (await self.client.list_sessions(workspace=self.choices.workspace or ".", limit=1)).sessions
            if not found:
                raise YuukiError("not_found", "This workspace has no session to continue. Leave out --continue.")
            resume = found[0].id
        if resume:
            self.current = await self.open(resume)
            moved = self.choices.workspace if choices.workspace and not latest else None
            if moved or choices.model or choices.mode:
                await self.choose(workspace=moved, model=choices.model, mode=choices.mode)

    async def enter(self, workspace: str | None) -> None:
        """Make this the folder of new sessions."""
        if self.can("path.list"):
            workspace = (await self.client.request("path.list", path=workspace))["path"]
        self.choices.workspace = workspace
        await self.read_settings()

    async def read_settings(self) -> None:
        if self.can("settings.get"):
            settings = await self.client.call(SettingsGet(workspace=self.choices.workspace), SettingsView)
            self.defaults, self.settings_error = settings.effective or {}, settings.error

    async def open(self, session_id: str) -> SessionTab:
        opened = await self.client.open_session(session_id)
        if session_id not in self.by_session:
            self._adopt(SessionTab(Outline(self.client.view), opened_at=opened.cursor), session_id)
        return self.by_session[session_id]

    async def choose(self, **fields: str | None) -> None:
        """Change the session's model, mode or workspace, or those of the session to come."""
        if self.current.session_id:
            await self.client.request("session.update", sessionId=self.current.session_id, **fields)
        else:
            vars(self.choices).update(fields)

    async def send(self, tab: SessionTab, text: str, attachments: list[Attachment], *, queue: bool) -> None:
        """While the model works, text steers it, unless it is to `queue` or is more than a steer can carry."""
        async with self._sending:
            if named := _COMMAND.match(text):
                await self._require_command(named[1], tab)
            is_new, session_id = not tab.session_id, await self._session_of(tab)
            try:
                await self._deliver(tab, session_id, text, attachments, queue=queue)
            except YuukiError as error:
                if is_new and error.code in _REFUSALS and not any(tab.outline.newest_first(Run)):
                    await self._discard(tab, session_id)
                raise

    def reload(self, session_id: str) -> None:
        """After its records have left the view."""
        if tab := self.by_session.get(session_id):
            tab.outline, tab.scroll = Outline(self.client.view), None
            self._adopt(tab, session_id)

    async def _deliver(
        self, tab: SessionTab, session_id: str, text: str, attachments: list[Attachment], *, queue: bool
    ) -> None:
        if text.startswith("!"):
            await self.client.request("tool.call", sessionId=session_id, command=text[1:].strip())
            return
        run = tab.outline.active_run()
        if run and run.kind == "prompt" and not (queue or attachments or text.startswith("/")):
            try:
                await self.client.request("run.steer", runId=run.id, text=text)
                return
            except YuukiError as error:
                if error.code != "already_settled":
                    raise
        started = await self.client.start(text, session_id, attachments=attachments or None)
        if attachments and self.client.view.line(started.run_id)["status"] == "queued":
            tab.queued_attachments[started.run_id] = attachments

    async def _require_command(self, name: str, tab: SessionTab) -> None:
        where: dict[str, Any] = (
            {"sessionId": tab.session_id} if tab.session_id else {"workspace": self.choices.workspace}
        )
        if self.can("command.list"):
            palette = await self.client.request("command.list", **where)
            if not palette.get("more") and all(each["name"] != name for each in palette["commands"]):
                # One that is broken is not listed.
                remedy = " ".join(problem for problem in palette.get("problems", []) if name in problem)
                remedy = remedy or "/ lists them. To send it as text, put a space before it."
                raise YuukiError("not_found", f"There is no command /{name}. {remedy}")

    async def _discard(self, tab: SessionTab, session_id: str) -> None:
        """A refused first prompt leaves no empty session. If the user has moved on, it stays to hold the draft."""
        if tab is self.current:
            del self.by_session[session_id]
            tab.session_id, tab.outline, self.blank = None, Outline(self.client.view), tab
            with suppress(YuukiError):
                await self.client.request("session.delete", sessionId=session_id)

    async def _session_of(self, tab: SessionTab) -> str:
        if tab.session_id:
            return tab.session_id
        session = await self.client.new_session(**vars(self.choices))
        self._adopt(tab, session.id)
        self.blank = SessionTab(Outline(self.client.view))
        return session.id

    def _adopt(self, tab: SessionTab, session_id: str) -> None:
        tab.session_id, self.by_session[session_id] = session_id, tab
        for record in self.client.view.records(session_id):
            tab.outline.put(record)
