"""Gives the model the instructions of the folders and files that its calls touch, as part of its briefing."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

import anyio
from anyio import to_thread

from yuuki_runtime.agent.calls import AFTER_HELD_BACK, HELD_BACK
from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.extensions.context import ExtensionContext
from yuuki_runtime.extensions.imports import mentions
from yuuki_runtime.extensions.instructions import Instructions
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.conversation import AssistantTurn, Briefing, CallResult, Turn, UserTurn
from yuuki_runtime.protocol.needs import Need, ReadPath, RunCommand, WritePath, WritePaths
from yuuki_runtime.protocol.records import Message, Record, Steer, ToolCall, decode_record
from yuuki_runtime.store import turns
from yuuki_runtime.tools.base import ToolError

COMMAND_WORDS = 64
MAX_NOTICES = 20
# Of a prompt, in which paths are looked for.
PROMPT_CHARACTERS = 20_000


class FolderInstructions:
    """Those of one run. A briefing stores the paths that called for them, and each run reads their files afresh."""

    def __init__(self, context: ExtensionContext) -> None:
        self._files = Instructions(context.home, context.places, context.is_denied, context.session.worktree)
        self._workspace, self._report = context.places.workspace, context.report
        self._user_home = context.places.user_home
        # The calls of one response may run together.
        self._lock = anyio.Lock(fast_acquire=True)
        self._sections: dict[str, None] = {}
        self._worked_on: list[str] = []

    async def at_start(self) -> list[str]:
        try:
            # Looking for a few names costs less than a thread does.
            files = self._files.first_files()
            return await to_thread.run_sync(self._files.read, files) if files else []
        finally:
            self._tell_problems()

    async def resume(self, journal: Journal, parents: Journal | None) -> None:
        """A sub-agent starts with what its parent has been given."""
        told = await _last_told(journal) or (parents and await _last_told(parents))
        if told and (worked_on := told.worked_on):
            await self._reach([os.path.normpath(os.path.join(self._files.root, x)) for x in worked_on])

    def reached(self) -> Briefing:
        return Briefing(instructions=tuple(self._sections), worked_on=tuple(self._worked_on))

    async def before_call(self, journal: Journal, need: Need) -> None:
        """Raises `ToolError` for a write that the model chose without its instructions."""
        if not isinstance(need, ReadPath | WritePath | WritePaths | RunCommand):
            return
        sections = await self._reach([*_paths(need, self._workspace)])
        if sections and isinstance(need, WritePath | WritePaths):
            seen = (await _last_told(journal) or Briefing()).instructions
            # The stored text may have been redacted further.
            if {*map(_heading, sections)} - {*map(_heading, seen)}:
                raise ToolError(HELD_BACK)

    async def catch_up(self, journal: Journal) -> None:
        """For the paths that no call of the model's has led to: those of prompts, and of calls that others made."""
        stored, records = (await journal.history()).stored, list[Record]()
        fresh = takewhile(lambda pos: not isinstance(stored[pos], AssistantTurn), reversed(stored))
        if places := {pos for pos in fresh if _may_name_paths(stored[pos])}:
            await journal.stored()
            rows = await journal.store.database.run(turns.after, journal.session_id, min(places) - 1)
            records = [record for line, _turn in rows if (record := decode_record(line)).pos in places]
        texts = [text for steer in journal.open_of(Steer) if "@" in (text := journal.waiting_text.get(steer.id, ""))]
        if records or texts:
            await self._reach(await to_thread.run_sync(self._named_in, records, texts, abandon_on_cancel=True))

    def _named_in(self, records: Sequence[Record], texts: list[str]) -> list[str]:
        names: list[object] = []
        for record in records:
            if isinstance(record, Message):
                texts.append(record.text)
                names += (attached.name for attached in record.attachments)
            elif isinstance(record, ToolCall) and record.input and record.status != "denied":
                names.append(record.input.get("path"))
                command, cwd = record.input.get("command"), str(record.input.get("cwd") or "")
                if isinstance(command, str) and "\0" not in command + cwd:
                    names += _paths(RunCommand(command, cwd=cwd), self._workspace)
        for text in texts:
            names += (each.path for each in mentions(text[:PROMPT_CHARACTERS], self._workspace, self._user_home))
        usable = (os.path.expanduser(name) for name in names if isinstance(name, str) and "\0" not in name)
        return [os.path.realpath(os.path.join(self._workspace, name)) for name in usable]

    async def _reach(self, paths: Sequence[str]) -> list[str]:
        def look() -> dict[str, Sequence[str]]:
            return {path: [*map(KNOWN.redact, self._files.about(path))] for path in paths}

        async with self._lock:
            # A wait for a thread would split the call's commit in two.
            is_quick = all(map(self._files.is_settled, paths))
            found = look() if is_quick else await to_thread.run_sync(look, abandon_on_cancel=True)
            self._tell_problems()
        for path, sections in found.items():
            if any(section not in self._sections for section in sections):
                self._sections |= dict.fromkeys(sections)
                self._worked_on.append(well_formed(os.path.relpath(path, self._files.root)))
        return [section for sections in found.values() for section in sections]

    def _tell_problems(self) -> None:
        for problem in self._files.problems[:MAX_NOTICES]:
            self._report(problem)
        self._files.problems.clear()


async def _last_told(journal: Journal) -> Briefing | None:
    return next(reversed((await journal.history()).briefings().values()), None)


def _may_name_paths(turn: Turn) -> bool:
    if isinstance(turn, CallResult):
        return not turn.call_id or turn.text == AFTER_HELD_BACK
    return isinstance(turn, UserTurn) and (bool(turn.images) or "@" in turn.text or "[Attached file: " in turn.text)


def _heading(section: str) -> tuple[str, ...]:
    return tuple(section.split("\n", 2)[:2])


def _paths(need: ReadPath | WritePath | WritePaths | RunCommand, workspace: str) -> Iterator[str]:
    if isinstance(need, WritePaths):
        yield from (path for _, path in need.writes)
    elif not isinstance(need, RunCommand):
        yield need.path
    else:
        # Models write `cd pkg && cat file` as readily as they use `cwd` and the file tools.
        folder, previous = os.path.normpath(os.path.join(workspace, need.cwd)), ""
        yield folder
        for word in islice(re.finditer(r"""'([^'\n]*)'|"([^"\n]*)"|([^\s;&|<>()'"]+)""", need.command), COMMAND_WORDS):
            path = os.path.join(folder, text := word[1] or word[2] or word[3] or "")
            if previous == "cd" and os.path.isdir(path):
                yield (folder := os.path.realpath(path))
            elif os.path.isfile(path):
                yield os.path.realpath(path)
            previous = text
