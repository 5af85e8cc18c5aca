"""Tells the truth about the work that a dead owner left open. Nothing is run again."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.lifecycle import close_approvals, end_run, hand_back_queue, tell_of_job, update_activity
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.language import N_, current_language, joined, using_language
from yuuki_runtime.protocol.conversation import AssistantTurn, CallResult, FileIntent, Text
from yuuki_runtime.protocol.displays import Agent, AgentsDisplay, Display
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import ARTIFACT_BYTES
from yuuki_runtime.protocol.presentation import call_ending
from yuuki_runtime.protocol.records import (
    ChangeCounts,
    Failure,
    Job,
    Message,
    Notice,
    Run,
    RunStatus,
    ToolCall,
    ToolStatus,
    Usage,
    cuts_of,
    decode_record,
    locate,
)
from yuuki_runtime.protocol.status import is_open
from yuuki_runtime.store import queries, undo
from yuuki_runtime.store import usage as stored_usage

NOT_RUN = N_("Not run: Yuuki stopped before this call started.")
UNKNOWN = N_(
    "[Outcome unknown: Yuuki stopped while this call was running. It may have had all, some or none of its effects. "
    "Check before you run it again.]"
)


async def recover(journal: Journal, cause: YuukiError | None) -> None:
    """All is looked up first and then written in one transaction, so a crash in here changes nothing.

    `cause` is the storage failure that ended the work, if this process saw it.
    """
    # Whoever first opens the store recovers every session, and may be no host of this one.
    language = next((run.language or "en" for run in journal.open_of(Run)), current_language())
    with using_language(language):
        await _settle(journal, cause)


async def _settle(journal: Journal, cause: YuukiError | None) -> None:
    calls = [(call, *await _examine(journal, call)) for call in journal.open_of(ToolCall)]
    displays = {call.id: await _last_display(journal, call) for call, *_ in calls}
    runs = [
        (run, await _usage(journal, run.session_id, run.id, run.pos))
        for run in journal.open_of(Run)
        if run.status != "queued"
    ]
    settled = [replace(call, status=status, display=displays[call.id]) for call, _, status, _ in calls]
    changes = {run.id: await _changes(journal, run, settled) for run, _ in runs}
    notices = [
        decode_record(line)
        for run, _ in runs
        for line in await journal.store.database.run(queries.lines_from, run.session_id, "notice", run.pos)
    ]
    for run, _ in runs:
        if run.kind == "rewind":
            from yuuki_runtime.undo.reporting import record_cut_short

            await record_cut_short(journal, run)
    for message in journal.open_of(Message):
        turn = AssistantTurn(model=message.model or "", blocks=[Text(text=_whole_text(journal, message))])
        journal.change(message, turn, status="partial")
        # It was paid for, and the totals must show that they leave it out.
        journal.batch().add(stored_usage.entry(journal.session, turn.model, Usage(unreported=1)))
    for notice in notices:
        if isinstance(notice, Notice) and notice.kind == "silent" and not notice.removed:
            journal.change(notice, removed="retried")
    close_approvals(journal, "expired")
    for call, kept, status, verdict in calls:
        output = "\n".join(filter(None, (call.output.removesuffix("\n"), verdict)))
        failed = status != "succeeded"
        result = CallResult(call_id=kept.call_id, name=call.name, text=output, failed=failed, images=kept.images)
        ending = call_ending(verdict, KNOWN.redact) if failed else None
        journal.change(call, result, status=status, output=output, ending=ending, display=displays[call.id])
    for job in journal.open_of(Job):
        tell_of_job(journal, journal.change(job, status="interrupted"), "")
    hand_back_queue(journal, "interrupted")
    if not runs:
        update_activity(journal)
    for run, usage in runs:
        error = cause and Failure(code=cause.code, message=cause.message)
        # Unless a call was open, a request may have been under way.
        unreported = Usage(unreported=int(not calls and run.kind != "rewind"))
        ended_as: RunStatus = "failed" if error else "interrupted"
        end_run(journal, run, ended_as, usage + unreported, error=error, changes=changes[run.id])


async def _changes(journal: Journal, run: Run, calls: list[ToolCall]) -> ChangeCounts | None:
    database, session = journal.store.database, journal.session
    if run.kind == "rewind" or session.parent_tool_id:
        return None
    steps = await database.run(undo.steps, session.id, run.pos)
    subagents = await database.run(queries.children_of, session.id)
    if not (steps or subagents):
        return None
    from yuuki_runtime.agent.runner import COUNT_SECONDS
    from yuuki_runtime.undo.review import count_changes

    with suppress(TimeoutError, YuukiError):
        return await asyncio.wait_for(count_changes(database, session, run, calls), COUNT_SECONDS)
    return None


async def _examine(journal: Journal, call: ToolCall) -> tuple[CallResult, ToolStatus, str]:
    _, private = await journal.find(ToolCall, call.id)
    assert isinstance(private, CallResult)
    if call.status != "running":
        return private, "not_run", NOT_RUN
    if private.finished:
        return private, "succeeded", "[Yuuki stopped after this call, before its hooks had finished.]"
    if private.ended:
        return private, "failed" if private.failed else "succeeded", private.text
    if private.harmless:
        return private, "cancelled", N_("[Yuuki stopped while this call was running. It changes nothing.]")
    if private.intent is None:
        answers = await _answers(journal, call.display) if isinstance(call.display, AgentsDisplay) else []
        return private, "unknown", joined("\n\n", [*answers, UNKNOWN]) if answers else UNKNOWN
    if private.more_intents:
        return private, *await _look_at_files(journal, call, (private.intent, *private.more_intents))
    return private, *await asyncio.to_thread(_look_at_file, private.intent)


async def _answers(journal: Journal, display: AgentsDisplay) -> list[str]:
    """Of the sub-agents that had finished, so that the model need not ask them again."""
    answers = []
    for agent in display.agents:
        found = await journal.store.database.run(queries.record, *locate(agent.run_id))
        if isinstance(run := found and decode_record(found[0]), Run) and run.status == "completed":
            branch = f", on the branch {agent.branch}" if agent.branch else ""
            answers.append(f"--- From {agent.title}, which had completed{branch} ---\n{run.answer or ''}")
    return answers


async def _look_at_files(journal: Journal, call: ToolCall, intents: tuple[FileIntent, ...]) -> tuple[ToolStatus, str]:
    found = {intent.path: (await asyncio.to_thread(_look_at_file, intent))[0] for intent in intents}
    statuses = {*found.values()}
    if statuses == {"succeeded"}:
        return "succeeded", "Yuuki stopped during this call. Its files were checked: all of them were changed."
    if statuses == {"not_run"}:
        return "not_run", N_("Not run: Yuuki stopped during this call. Its files were checked: none was changed.")
    # Undo was told of every change beforehand. Taking back those that were never made does no harm if it is repeated.
    for path in (path for path, status in found.items() if status == "not_run"):
        stored = os.fsencode(path.removeprefix(f"{journal.session.workspace}/"))
        journal.batch().add(undo.drop_change(journal.session_id, call.pos, stored))
    await journal.stored()
    words = {"succeeded": "done", "not_run": "not done", "unknown": "it has neither its old nor its new content"}
    lines = (f"{path}: {words[status]}" for path, status in found.items())
    return "unknown", "\n".join(["Yuuki stopped partway through this call. Its files were checked:", *lines])


def _look_at_file(intent: FileIntent) -> tuple[ToolStatus, str]:
    from yuuki_runtime.tools.base import ToolError
    from yuuki_runtime.tools.files import disk

    path = Path(intent.path)
    with suppress(OSError):
        disk.temporary_path(path).unlink()
    try:
        data = disk.current_bytes(path)
    except (OSError, ToolError):
        return "unknown", UNKNOWN
    if disk.has_digest(data, intent.after):
        outcome = "it has the new content" if intent.after else "it is deleted"
        return "succeeded", f"Yuuki stopped during this call. {intent.path} was checked: {outcome}."
    if disk.has_digest(data, intent.before):
        for folder in intent.folders:
            with suppress(OSError):
                Path(folder).rmdir()
        return "not_run", N_("Not run: Yuuki stopped during this call. {path} was checked: it is unchanged.").format(
            path=intent.path
        )
    return "unknown", UNKNOWN + N_(" {path} has neither its old nor its new content.").format(path=intent.path)


async def _usage(journal: Journal, session_id: str, run_id: str, pos: int) -> Usage:
    """With that of the run's sub-agents."""
    usage, lines = Usage(), []
    for kind in "message", "tool":
        lines += await journal.store.database.run(queries.lines_from, session_id, kind, pos)
    for record in map(decode_record, lines):
        if isinstance(record, Message) and record.usage and record.run_id == run_id:
            usage += record.usage
        elif isinstance(record, ToolCall) and isinstance(record.display, AgentsDisplay) and record.run_id == run_id:
            for agent in record.display.agents:
                usage += await _usage(journal, agent.session_id, agent.run_id, 1)
                # A request may have been under way.
                usage += Usage(unreported=int(agent.status == "running"))
    return usage


async def _last_display(journal: Journal, call: ToolCall) -> Display | None:
    """A sub-agent may have ended just before the crash. Otherwise its own session's recovery interrupts it."""

    async def ended(agent: Agent) -> Agent:
        found = await journal.store.database.run(queries.record, *locate(agent.run_id))
        run = found and decode_record(found[0])
        return replace(agent, status=run.status if isinstance(run, Run) and not is_open(run) else "interrupted")

    if isinstance(call.display, AgentsDisplay):
        return AgentsDisplay(agents=[await ended(agent) for agent in call.display.agents])
    return call.display


def _whole_text(journal: Journal, message: Message) -> str:
    for cut in cuts_of(message):
        if cut.field == "text" and cut.artifact_id:
            with suppress(YuukiError):
                return journal.store.artifacts.read(cut.artifact_id, 0, ARTIFACT_BYTES)[0].decode(errors="ignore")
    return message.text
