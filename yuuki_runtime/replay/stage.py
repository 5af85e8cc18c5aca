"""An engine that has nothing of the user's: a scratch store, empty workspaces, and neither a model nor tools."""

import json
import logging
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from yuuki_runtime.agent.context import Equipment, Tally
from yuuki_runtime.archive.copying import save_copy
from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.engine import Engine, Observer, Proceed
from yuuki_runtime.engine.host import Host
from yuuki_runtime.engine.session import Session
from yuuki_runtime.protocol.commands import Command, SessionNew
from yuuki_runtime.protocol.records import Run
from yuuki_runtime.protocol.results import Result
from yuuki_runtime.replay import entries as e
from yuuki_runtime.replay.recording import Recording


class Stage(Observer, ABC):
    """Closing it removes its folder. `places` maps its workspaces to the recording's placeholders."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._folder = tempfile.TemporaryDirectory(prefix="yuuki-replay-", ignore_cleanup_errors=True)
        root = Path(os.path.realpath(self._folder.name))
        self.engine = Engine(Home(root, root), observer=self)
        self.places: dict[str, str] = {}
        # False for a session whose call, when it was recorded, had nobody to approve it.
        self.askable: dict[str, bool] = {}
        self.cwd = self.workspace("<workspace>")
        self.engine.home.settings_file.write_text(_settings(recording.entries.values()), encoding="utf-8")
        # The log is in the user's folder, and a replayed crash is no news.
        logging.disable()

    @abstractmethod
    async def play(self, run: Run) -> Equipment: ...

    async def equip(self, session: Session, proceed: Callable[[], Awaitable[Equipment]]) -> Equipment:
        assert session.journal and session.runner and session.runner.active
        run = session.runner.active
        await session.journal.stored()
        return await self.play(run)

    def may_ask(self, session_id: str) -> bool:
        return self.askable.get(session_id, True)

    async def handle(self, host: Host, command: Command, proceed: Proceed) -> Result:
        if isinstance(command, SessionNew):
            command = replace(command, worktree=False)
        return await proceed(command)

    def tally(self, session_id: str) -> Tally:
        runner = self.engine.runner(session_id)
        assert runner
        return runner.tally

    def workspace(self, placeholder: str) -> str:
        """Whatever a recording names, even a real folder, it gets an empty one."""
        if known := next((path for path, label in self.places.items() if label == placeholder), None):
            return known
        path = self.engine.home.data / f"workspace{len(self.places) + 1}"
        path.mkdir()
        self.places[str(path)] = placeholder
        return str(path)

    async def restore_history(self) -> None:
        history, store = self.recording.history, (await self.engine.sessions()).store
        for session_id in history.sessions:
            session, entries = history.restored(session_id)
            session = replace(session, workspace=self.workspace(session.workspace), worktree=None)
            await save_copy(store, session_id, session, entries)

    async def close(self, proceed: Callable[[], Awaitable[None]]) -> None:
        try:
            await proceed()
        finally:
            self._folder.cleanup()
            logging.disable(logging.NOTSET)


def _settings(entries: Iterable[e.Entry]) -> str:
    """Every recorded model resolves, to a provider that is never called. The first session gives the defaults."""
    stated = [x.command if isinstance(x, e.Sent) else x.record for x in entries if isinstance(x, e.Sent | e.Earlier)]
    sessions = [fields for fields in stated if str(fields.get("type") or fields["op"]).startswith("session")]
    models = [fields["model"] for fields in sessions if "/" in (fields.get("model") or "")[1:-1]] + [e.NO_MODEL]
    mode = next((fields["mode"] for fields in sessions if fields.get("mode")), "ask")
    lines = [f"model = {_quoted(models[0])}", f"mode = {_quoted(mode)}"]
    for provider in {model.partition("/")[0] for model in models}:
        lines += f"[providers.{_quoted(provider)}]", 'base_url = "http://replay.invalid"'
    return "\n".join(lines)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
