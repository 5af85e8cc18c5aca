"""Reads what was changed from just before a run until now, for a diff or a rewind."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from anyio import to_thread

from yuuki_runtime.protocol.displays import AgentsDisplay, CommandDisplay, DiffDisplay
from yuuki_runtime.protocol.records import Job, Record, Run, Session, ToolCall
from yuuki_runtime.store import undo
from yuuki_runtime.store.database import Database
from yuuki_runtime.store.undo import Change, UndoStep
from yuuki_runtime.tools.base import FORWARDER
from yuuki_runtime.undo import contents
from yuuki_runtime.undo.guard import present_place
from yuuki_runtime.undo.states import same


def whole_path(workspace: str, change: Change) -> str:
    return os.path.join(workspace, os.fsdecode(change.path))


class ChildWork(NamedTuple):
    session: Session
    records: Sequence[Record]


class _Done(NamedTuple):
    """`order` is a `pos` in the parent's session and, for a sub-agent's step, the time that it began."""

    order: tuple[int, int]
    step: UndoStep
    changes: list[Change]
    command: str


class PastStep(NamedTuple):
    """One call or rewind. `command` is empty unless it ran one, and `run_began` is in milliseconds."""

    changes: dict[str, Change]
    gap: str | None
    command: str
    run_began: int


@dataclass
class FileHistory:
    """What was done from just before a run until now, by sub-agents too. Paths are absolute."""

    # The session, and then its sub-agents.
    session_ids: list[str] = field(default_factory=list)
    # Each path's changes, oldest first.
    chains: dict[str, list[Change]] = field(default_factory=dict)
    steps: list[PastStep] = field(default_factory=list)
    # The paths and the commands whose changes are not all known, each with the reason.
    left: dict[str, str] = field(default_factory=dict)
    commands: list[tuple[str, str]] = field(default_factory=list)


async def read_history(
    database: Database, session: Session, records: Sequence[Record], start: Run, children: Mapping[str, ChildWork]
) -> FileHistory:
    """`records` are the session's, removed ones included, since their effects may still be there."""
    history = FileHistory([session.id, *children])
    runs = {run.id: run for run in records if isinstance(run, Run) and run.pos >= start.pos and not run.copy_of}
    calls = [call for call in records if isinstance(call, ToolCall) and call.run_id in runs]
    done = await _steps(database, history, session, calls, {run.pos for run in runs.values()})
    jobs = [job for job in records if isinstance(job, Job)]
    for call in calls:
        for agent in call.display.agents if isinstance(call.display, AgentsDisplay) else ():
            if (child := children.get(agent.session_id)) is None:
                history.commands.append((f"sub-agent: {agent.title}", "no_snapshot"))
            elif agent.branch:
                history.left[child.session.workspace] = "worktree"
            else:
                theirs = {record.pos: record for record in child.records if isinstance(record, ToolCall)}
                steps = await _steps(database, history, child.session, list(theirs.values()), set())
                done += (x._replace(order=(call.pos, theirs[x.step.pos].times["running"])) for x in steps)
                jobs += (job for job in child.records if isinstance(job, Job))
    starts = {call.pos: min(runs[call.run_id].times.values()) for call in calls}
    await to_thread.run_sync(_chain, history, sorted(done, key=lambda x: x.order), starts, session.workspace)
    began = start.times.get("running") or min(start.times.values())
    commands = {job.command for job in jobs if max(job.times.values()) >= began}
    history.commands += ((command, "job") for command in sorted(commands))
    return history


def is_certain(chain: Sequence[Change]) -> bool:
    """Whether going back to the first state takes nothing that may be someone else's."""
    certain, doubtful = True, set[tuple[str, bytes]]()
    for change in chain:
        content = change.new.kind, change.new.digest
        if same(change.new, chain[0].old):
            certain = True
        # Undoing a rewind brings back what was in doubt before it.
        elif not (certain := certain and change.certain and content not in doubtful):
            doubtful.add(content)
    return certain


async def _steps(
    database: Database, history: FileHistory, session: Session, calls: list[ToolCall], rewinds: set[int]
) -> list[_Done]:
    """Those of one session's calls and rewinds. Their gaps go into the history."""
    session_id, first = session.id, min({call.pos for call in calls} | rewinds, default=0)
    saved = {step.pos: step for step in await database.run(undo.steps, session_id, first)}
    external = {call.pos: _tool_of(call) for call in calls if _called_out(call, saved.get(call.pos))}
    history.commands += ((name, "external") for name in external.values())
    calls = [call for call in calls if _had_effect(call) and call.pos not in external]
    wanted = {call.pos for call in calls} | rewinds
    steps = {pos: step for pos, step in saved.items() if pos in wanted}
    changes = await database.run(contents.changes, session_id, steps)
    for call in calls:
        for why in (_gap_of(call, steps.get(call.pos)) or "").split():
            if isinstance(call.display, DiffDisplay):
                history.left.setdefault(os.path.join(session.workspace, call.display.path), why)
            else:
                history.commands.append((call.display.command if isinstance(call.display, CommandDisplay) else "", why))
    commands = {call.pos: call.display.command for call in calls if isinstance(call.display, CommandDisplay)}
    return [_Done((pos, 0), step, changes[pos], commands.get(pos, "")) for pos, step in steps.items()]


def _called_out(call: ToolCall, step: UndoStep | None) -> bool:
    """A fork, an import or a kill leaves no step, and then only the record can tell."""
    if step:
        return step.gap == "external"
    return "running" in call.times and bool(call.answered_by or _tool_of(call).startswith("mcp__"))


def _tool_of(call: ToolCall) -> str:
    return str((call.input or {}).get("name", call.name)) if call.name == FORWARDER else call.name


def _had_effect(call: ToolCall) -> bool:
    """A write happens whole or not at all."""
    if isinstance(call.display, DiffDisplay):
        return call.status in ("succeeded", "unknown")
    # The job tool shows the command that it asks about, and runs none unless it types.
    only_looks = call.name == "job" and (
        (call.input or {}).get("action") != "input" or getattr(call.display, "command", "") == "^C"
    )
    return isinstance(call.display, CommandDisplay) and "running" in call.times and not only_looks


def _gap_of(call: ToolCall, step: UndoStep | None) -> str | None:
    if step and step.gap == "read_only":
        return None
    # An expired step's changes are still known, and each path that needs a lost copy is named.
    if step and (gap := step.earlier_gap if step.gap == "expired" else step.gap):
        return gap
    if call.status == "unknown":
        return "unknown"
    return "no_snapshot" if step is None else None


def _chain(history: FileHistory, done: list[_Done], starts: dict[int, int], workspace: str) -> None:
    for (pos, began), step, changes, command in done:
        place = present_place(step, workspace)
        by_path = {whole_path(place, change): change for change in changes}
        history.steps.append(PastStep(by_path, step.gap and step.gap.split()[0], command, starts.get(pos, 0)))
        for path, change in by_path.items():
            chain = history.chains.setdefault(path, [])
            # A sub-agent's command also notices what its siblings change while it runs.
            if began and chain and same(chain[-1].old, change.old) and same(chain[-1].new, change.new):
                certain, foreign = chain[-1].certain or change.certain, chain[-1].foreign and change.foreign
                chain[-1] = chain[-1]._replace(certain=certain, foreign=foreign)
            else:
                chain.append(change)
