"""Saves what an action is about to change. Every write and every command leaves a step, if only to declare a gap."""

import asyncio
import logging
import os
import re
import stat
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import anyio
import msgspec
from anyio import from_thread, to_thread
from anyio.lowlevel import checkpoint_if_cancelled

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.lifecycle import keep_ending
from yuuki_runtime.language import N_, message_of
from yuuki_runtime.policy.shell.effects import Effects
from yuuki_runtime.protocol.conversation import CallResult
from yuuki_runtime.protocol.needs import CallHost, CallOut, Need, RunCommand, Verdict
from yuuki_runtime.protocol.records import Notice, ToolCall
from yuuki_runtime.sandbox import seccomp
from yuuki_runtime.sandbox.history import recover
from yuuki_runtime.sandbox.layout import is_stub
from yuuki_runtime.sandbox.repositories import repository_around
from yuuki_runtime.sandbox.temp import TEMP_FOLDERS
from yuuki_runtime.store import undo, undo_space
from yuuki_runtime.store.database import Database, Statement
from yuuki_runtime.store.undo import Change, State, UndoStep, UndoUpdate
from yuuki_runtime.system.places import Places, within
from yuuki_runtime.system.processes import OBSERVATION, Observation
from yuuki_runtime.system.rescue import RescueRequest
from yuuki_runtime.system.text import first_few
from yuuki_runtime.system.tracing import TraceRequest
from yuuki_runtime.tools.base import Action, FileWrite, ToolResult
from yuuki_runtime.undo import contents, states
from yuuki_runtime.undo.proof import Evidence, Proof, evidence_of
from yuuki_runtime.undo.snapshots import FAILURES, Snapshots
from yuuki_runtime.undo.spares import Spares
from yuuki_runtime.undo.states import ABSENT, ANY_MODE
from yuuki_runtime.undo.survey import TooManyPathsError
from yuuki_runtime.undo.words import Words, may_be_traced, words_of

# After a kill, this is how exactly a command's changes can be told from the user's later ones.
HEARTBEAT_SECONDS = 0.5
# A cancel waits this long for the snapshot after its command. Otherwise that is taken when it is next needed.
CANCEL_GRACE_SECONDS = 0.05
LOSSES_NAMED = 5
_WAS_TRACED = (
    "[Yuuki was tracing this command to see what it changes, so it could not debug a process or check one for leaks. "
    "If that is why it failed, run it again: the next commands are not traced.]"
)
_REFUSED_LINK = re.compile(r"has \d+ other link|more than one hard link")
_WAS_LINKED = (
    "[Yuuki held hard links to large files, to be able to undo their removal. "
    "If a program refused a file for that, run it again: the next commands get no links.]"
)


class _Watched(NamedTuple):
    evidence: Evidence
    observation: Observation
    gap: str | None


async def settle_leftover(journal: Journal, places: Places) -> None:
    """Look for the changes of a command whose run was cancelled or killed before that was done."""
    database, spares = journal.store.database, Spares(journal.store.artifacts.spares(journal.session_id))
    if step := await database.run(undo.open_step, journal.session_id):
        then = replace(places, workspace=present_place(step, places.workspace))
        if repository := await to_thread.run_sync(repository_around, then.workspace):
            for repair in await to_thread.run_sync(recover, repository):
                journal.put(Notice(kind="worktree", text=repair))
        kept = await database.run(undo.evidence, journal.session_id, step.pos)
        evidence = msgspec.msgpack.decode(kept, type=Evidence) if kept else Evidence()
        assert step.alive
        seen = Observation("", None, _report_path(places, step.pos))
        await to_thread.run_sync(seen.take_report)
        ended_at = seen.ended_at or step.alive
        proof = Proof(then.workspace, evidence, ended_at, seen.trace or evidence.trace, partial(_load, database))
        # It may have run for a little longer than its last heartbeat shows.
        step = step._replace(alive=ended_at + int(2 * HEARTBEAT_SECONDS * 10**9))
        snapshots = Snapshots(database, journal.session_id, then, spares)
        await _settle(snapshots, journal, step, proof, outside=evidence.went_outside)
        await to_thread.run_sync(spares.recover)
        await to_thread.run_sync(spares.release, proof.arrived)
    elif spares.in_use():
        await to_thread.run_sync(spares.recover)


def _report_path(places: Places, pos: int) -> str:
    """Among the artifacts, which no command can write and which go with their session."""
    return f"{places.artifacts}/ending-{pos}"


async def _settle(
    snapshots: Snapshots, journal: Journal, step: UndoStep, proof: Proof, *, outside: bool = False
) -> None:
    if outside:
        await journal.store.database.run(undo.add_gap, journal.session_id, step.pos, "outside")
    if await to_thread.run_sync(proof.git_changed):
        await journal.store.database.run(undo.add_gap, journal.session_id, step.pos, "git")
    await snapshots.settle(step, proof)


def _load(database: Database, digest: bytes) -> bytes:
    return from_thread.run(contents.load, database, digest)


def present_place(step: UndoStep, workspace: str) -> str:
    """A workspace that is gone has moved to the session's present one."""
    return step.workspace if step.workspace == workspace or os.path.isdir(step.workspace) else workspace


class UndoGuard:
    def __init__(
        self,
        journal: Journal,
        places: Places,
        seen_files: dict[str, str],
        writable: Sequence[str],
        *,
        network: bool,
        max_bytes: int,
    ) -> None:
        """`seen_files` are the session's. `writable` and `network` are what the sandbox allows besides."""
        self._journal, self._places, self._seen_files, self._network = journal, places, seen_files, network
        self._elsewhere = [x for x in (*places.roots, *writable) if not within(x, places.workspace)]
        self._database = journal.store.database
        self._spares, self._max_bytes = Spares(journal.store.artifacts.spares(journal.session_id)), max_bytes
        self._snapshots = Snapshots(self._database, journal.session_id, places, self._spares)
        self._settled = self._given_up = self._untraced = False
        self._declared: set[int] = set()

    def __call__(self, need: Need, verdict: Verdict, action: Action) -> Action:
        if action.intent:
            return replace(action, perform=partial(self._write, action))
        if isinstance(need, RunCommand):
            return replace(action, perform=partial(self._command, action, need, verdict))
        if isinstance(need, CallOut):
            gap = "read_only" if isinstance(need, CallHost) and need.only_reads else "external"
            return replace(action, perform=partial(self._call_out, action, gap))
        return action

    async def _call_out(self, action: Action, gap: str) -> ToolResult:
        # A call that goes on with other arguments comes here again.
        if (pos := self._journal.acting_call().pos) not in self._declared:
            self._declared.add(pos)
            self._note_step(pos, gap)
        return await action.perform()

    async def _write(self, action: Action) -> ToolResult:
        pos, gap = self._journal.acting_call().pos, None
        try:
            await self._settle_leftover()
            update = await to_thread.run_sync(self._before_writes, action.writes)
            await contents.save(self._database, self._journal.session_id, pos, update)
        except FAILURES as error:
            logging.warning("%s was not saved before a write: %r", action.writes[0].intent.path, error)
            gap = "no_snapshot"
        await self._begin(pos, gap)
        result = await action.perform()
        for path in (write.intent.path for write in action.writes if write.intent.before is None):
            with suppress(OSError):
                mode = stat.S_IMODE((await to_thread.run_sync(os.lstat, path)).st_mode)
                self._note(undo.set_new_mode(self._journal.session_id, pos, self._stored_path(path), mode))
        return result

    def _before_writes(self, writes: Sequence[FileWrite]) -> UndoUpdate:
        update = UndoUpdate()
        for intent, content in writes:
            if self._places.is_secret(intent.path):
                new = State("secret")
                old = ABSENT if intent.before is None else new
            else:
                old = ABSENT if is_stub(intent.path) else states.look(intent.path, update.contents)
                new = State("file", ANY_MODE if old == ABSENT else old.mode, states.digest_of(content, update.contents))
            update.changes.append(Change(self._stored_path(intent.path), old, new if intent.after else ABSENT))
        folders = dict.fromkeys(folder for write in writes for folder in write.intent.folders)
        update.changes += (Change(self._stored_path(x), ABSENT, State("folder", ANY_MODE)) for x in folders)
        return update

    async def _command(self, action: Action, need: RunCommand, verdict: Verdict) -> ToolResult:
        try:
            return await self._watch_command(action, need, verdict)
        finally:
            # Only a cancel or a failure before the command began leaves any.
            self._spares.release()

    async def _watch_command(self, action: Action, need: RunCommand, verdict: Verdict) -> ToolResult:
        call, session_id = self._journal.acting_call(), self._journal.session_id
        watched = "read_only" if verdict.read_only else await self._before_command(need, verdict)
        if isinstance(watched, str):
            try:
                return await action.perform()
            finally:
                # It shares the transaction of the call's result. After a kill the call is `unknown` anyway.
                self._note_step(call.pos, watched)
        evidence, observation, gap = watched
        self._note_step(call.pos, gap, time.time_ns())
        self._note(undo.keep_evidence(session_id, call.pos, msgspec.msgpack.encode(evidence)), sync=True)
        with anyio.CancelScope(shield=True):
            # This syncs the step, and with it what was saved for it.
            _, intent = await self._journal.find(ToolCall, call.id)
        assert isinstance(intent, CallResult)
        asking = OBSERVATION.set(observation)
        try:
            with self._heartbeat(call.pos):
                await checkpoint_if_cancelled()
                result = await action.perform()
            keep_ending(self._journal, call, intent.call_id, result.text, failed=result.failed, display=result.display)
        finally:
            OBSERVATION.reset(asking)
            notes = await self._after_command(call.pos, gap, evidence, observation, verdict)
        if observation.trace and observation.trace[3]:
            self._untraced = True
            notes += [_WAS_TRACED] * result.failed
        if self._spares.linked and result.failed and await self._refused_a_link(call.id):
            self._spares.may_link = False
            notes.append(_WAS_LINKED)
        return replace(result, text="\n".join(filter(None, (result.text, *notes))))

    async def _refused_a_link(self, call_id: str) -> bool:
        with anyio.CancelScope(shield=True):
            call, _ = await self._journal.find(ToolCall, call_id)
        return bool(_REFUSED_LINK.search(call.output or ""))

    async def _before_command(self, need: RunCommand, verdict: Verdict) -> _Watched | str:
        """Why the command is not covered, if it is not."""
        # A workspace that holds the whole home folder is too much to copy.
        if self._places.workspace not in self._places.roots:
            return "no_git"
        if not self._given_up:
            try:
                await self._settle_leftover()
                since = time.time_ns()
                command, reading = need.command, partial(words_of, need.command, self._places, need.cwd)
                words, effects = await to_thread.run_sync(reading, abandon_on_cancel=True)
                # In `full` mode the verdict has not looked, and git runs with the repository's helpers.
                if not (effects.unproven or any(step.git for step in effects.steps)):
                    return "read_only"
                await self._snapshots.refresh(words.destroys())
                (largest, identities), rescue = await self._snapshots.uncopied(), None
                if identities:
                    fitting, room = [x for x in largest if x.size <= self._max_bytes], await self._room_for_spares()
                    rescue = await to_thread.run_sync(self._spares.hold, fitting, identities, command, room)
                    if self._spares.linked:
                        # A link moves its file's change time, which would look like someone else's write.
                        since = time.time_ns()
                        await self._snapshots.refresh()
                evidence = await to_thread.run_sync(evidence_of, words, self._places.workspace, since)
                report = _report_path(self._places, self._journal.acting_call().pos)
                request = self._trace_request(command, effects, verdict, since, rescue)
                observation = Observation(command, request, report)
                return _Watched(evidence, observation, "outside" if self._may_leave(words, effects, verdict) else None)
            except FAILURES as error:
                logging.warning("No snapshot of %s before a command: %r", self._places.workspace, error)
                # Every further command of the run would wait as long, for the same failure.
                self._given_up = isinstance(error, TimeoutError | TooManyPathsError)
                if self._given_up:
                    why = message_of(error) or N_("its snapshot took too long")
                    self._journal.put(
                        Notice(kind="worktree", text=N_("This run's commands cannot be undone: {why}.").format(why=why))
                    )
        return "no_snapshot"

    async def _room_for_spares(self) -> int:
        return self._max_bytes - await self._database.run(undo_space.bytes_at_most)

    def _trace_request(
        self, command: str, effects: Effects, verdict: Verdict, since: int, rescue: RescueRequest | None
    ) -> TraceRequest | None:
        system = os.uname()
        possible = system.sysname == "Linux" and system.machine in seccomp.MACHINES
        if self._untraced or not (possible and may_be_traced(command, effects)):
            return None
        root, others = os.fsencode(self._places.workspace), list(map(os.fsencode, self._writable_outside(verdict)))
        return *seccomp.tracing(system.machine), root, others, since, verdict.sandboxed, rescue

    def _writable_outside(self, verdict: Verdict) -> list[str]:
        opened = (opening.path for opening in verdict.opens if opening.use == "write")
        return [*self._elsewhere, *(path for path in opened if not within(path, self._places.workspace))]

    def _may_leave(self, words: Words, effects: Effects, verdict: Verdict) -> bool:
        """Whether it may do something beyond the workspace that lasts."""
        if not words.plain and (self._network or not verdict.sandboxed):
            return True
        written = [touch.path for touch in effects.touches if touch.use in ("redirected", "changed")]
        written += [*map(os.fsdecode, words.paths()), *(os.path.normpath(call.folder) for call in effects.git_calls)]
        outside = (path for path in written if not within(path, self._places.workspace))
        if verdict.sandboxed:
            return any(within(path, folder) for path in outside for folder in self._writable_outside(verdict))
        passing = ("/dev", *map(os.path.realpath, (*TEMP_FOLDERS, tempfile.gettempdir())))
        return not all(any(within(path, folder) for folder in passing) for path in outside)

    async def _after_command(
        self, pos: int, gap: str | None, evidence: Evidence, seen: Observation, verdict: Verdict
    ) -> list[str]:
        """The command has ended, so neither a cancel nor a failure in here may cost its result. Returns its notes."""
        self._settled, ended_at, session_id = False, seen.ended_at or time.time_ns(), self._journal.session_id
        self._note(undo.still_alive(session_id, pos, ended_at))
        # A file system's clock may run ahead of ours, so what is too late by it is uncertain and no conflict.
        step = UndoStep(pos, self._places.workspace, gap, 2**63)
        proof = Proof(step.workspace, evidence, ended_at, seen.trace, partial(_load, self._database))
        # Without a trace, nothing shows that a program has left the other writable folders alone.
        elsewhere = seen.trace[2] if seen.trace else bool(self._writable_outside(verdict)) and not evidence.words.plain
        outside = (elsewhere or seen.connected) and not gap
        if seen.trace or outside:
            ending = msgspec.structs.replace(
                evidence, trace=seen.trace and (*seen.trace[:4], [], None), went_outside=outside
            )
            self._note(undo.keep_evidence(session_id, pos, msgspec.msgpack.encode(ending)))
        settle = partial(_settle, self._snapshots, self._journal, step, proof, outside=outside)
        try:
            await checkpoint_if_cancelled()
            with suppress(*FAILURES):
                await settle()
                self._settled = True
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(CANCEL_GRACE_SECONDS, shield=True), suppress(*FAILURES):
                await settle()
        self._keep_up_with(proof)
        if self._spares.in_use():
            with anyio.CancelScope(shield=True), suppress(*FAILURES):
                await to_thread.run_sync(self._spares.release, proof.arrived)
                await to_thread.run_sync(self._spares.trim, await self._room_for_spares())
        if not (lost := proof.lost(self._spares.has)):
            return []
        shown = first_few(lost, LOSSES_NAMED)
        text = N_("Undo has no copy of what was removed or overwritten during this command: {shown}.").format(
            shown=shown
        )
        self._journal.put(Notice(kind="worktree", text=text, run_id=self._journal.acting_call().run_id))
        return [f"[{text}]"]

    def _keep_up_with(self, proof: Proof) -> None:
        """The model knows what its own command did, so it may edit such a file without reading it again."""
        for stored, (before, after) in proof.rewritten.items():
            path = os.path.join(self._places.workspace, os.fsdecode(stored))
            if self._seen_files.get(path) == before.hex():
                self._seen_files[path] = after.hex()

    @contextmanager
    def _heartbeat(self, pos: int) -> Iterator[None]:
        self._beat_later(pos)
        try:
            yield
        finally:
            self._next_beat.cancel()

    def _beat_later(self, pos: int) -> None:
        self._next_beat = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat, pos)

    def _beat(self, pos: int) -> None:
        self._note(undo.still_alive(self._journal.session_id, pos, time.time_ns()))
        self._beat_later(pos)

    async def _settle_leftover(self) -> None:
        if not self._settled:
            await settle_leftover(self._journal, self._places)
            self._settled = True

    async def _begin(self, pos: int, gap: str | None) -> None:
        """Syncing the step also syncs what was saved for it."""
        self._note_step(pos, gap, sync=True)
        with anyio.CancelScope(shield=True):
            await self._journal.stored()

    def _note_step(self, pos: int, gap: str | None, alive: int | None = None, *, sync: bool = False) -> None:
        self._note(
            undo.begin_step(self._journal.session_id, UndoStep(pos, self._places.workspace, gap, alive)), sync=sync
        )

    def _note(self, statement: Statement, *, sync: bool = False) -> None:
        if not self._journal.failure:
            batch = self._journal.batch()
            batch.add(statement)
            batch.synced |= sync

    def _stored_path(self, path: str) -> bytes:
        return os.fsencode(path.removeprefix(f"{self._places.workspace}/"))
