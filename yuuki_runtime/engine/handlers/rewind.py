"""The command that takes files and chat back to how they were before a run."""

from functools import partial

from anyio import to_thread
from msgspec.structs import replace

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.lifecycle import end_run, update_activity
from yuuki_runtime.archive.copying import Entry, read_session
from yuuki_runtime.engine import rights
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.host import Host
from yuuki_runtime.engine.policy import session_places
from yuuki_runtime.engine.session import Session
from yuuki_runtime.engine.settings import require_workspace
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.commands import SessionRewind
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Failure, FileReport, Job, Record, Rewind, Run
from yuuki_runtime.protocol.results import Rewound
from yuuki_runtime.protocol.wording import preview_summary
from yuuki_runtime.store import queries
from yuuki_runtime.undo.chat import ChatPlan, origin, plan_chat, rewind_chat
from yuuki_runtime.undo.guard import settle_leftover
from yuuki_runtime.undo.history import ChildWork, FileHistory, read_history
from yuuki_runtime.undo.planning import FilePlan, plan_files
from yuuki_runtime.undo.reporting import for_model, record_cut_short, report, shown_path, token, vouches
from yuuki_runtime.undo.restoring import restore, take_stock

_NO_FILES = FileReport(restored=[], removed=[], conflicts=[], not_undone=[], omitted=0)


async def rewind(engine: Engine, host: Host, command: SessionRewind) -> Rewound:
    if command.paths is not None and not (command.files and command.paths and all(command.paths)):
        raise YuukiError("invalid_command", "`paths` needs at least one path, none of them empty, and `files` true.")
    if not (command.files or command.rewinds_chat):
        raise YuukiError("invalid_command", N_("Choose what to rewind: the files, the chat or both."))
    sessions, run_factory = await engine.sessions(), await engine.run_factory()
    async with sessions.edit(command.session_id, alone=True, beside_jobs=command.preview) as (session, journal):
        session.refuse_if_subagent()
        own, entries = await read_session(sessions.store, session.id)
        start = find_start(entries, command.run_id)
        if command.files:
            require_workspace(own.workspace)
        places = session_places(engine.home, own, await session.options())
        history = await history_since(engine, session, journal, entries, start)
        plan = partial(plan_files, history, sessions.store, own.workspace, command.paths, command.all)
        files = await plan()
        if files.variables:
            # A runtime that has run no command yet has not met the login shell's secrets.
            context = run_factory.context_without_run(own, await session.options(), lambda _: None, {}, {})
            await context.environment()
            files = await plan()
        if command.paths and not command.rewinds_chat:
            # Nobody expects a command's other effects to go with a file.
            files.commands.clear()
        if command.files and not host.admin:
            rights.check_rewind(files.moves, places)
        chat = plan_chat(entries, start) if command.rewinds_chat else ChatPlan([], [])
        newest = max((record for record, _ in entries if isinstance(record, Run)), key=lambda run: run.pos)
        present = token(files, (start.id, newest.id), files=command.files, chat=command.rewinds_chat)
        if command.expect and not vouches(command.expect, present):
            raise YuukiError("conflict", N_("The rewind would no longer do what its preview showed. Preview it again."))
        removed, restored = _conversation_among(chat.remove), _conversation_among([x for x, _ in chat.bring_back])
        has_effect = removed or restored or (command.files and files.moves) or engine.observer.replays
        if command.preview or not has_effect:
            rewind_id, found = None, await to_thread.run_sync(report, files, own.workspace)
        else:
            redo = any(isinstance(x, Rewind) and x.run_id == start.id and not x.redo for x, _ in entries)
            rewind_id, found = await _carry_out(session, journal, command, start, files, chat, redo=redo)
    done = found if command.files else _NO_FILES
    result = Rewound(
        rewind_id=rewind_id,
        target_id=start.id,
        restored=done.restored,
        removed=done.removed,
        conflicts=done.conflicts,
        not_undone=done.not_undone,
        uncertain=done.uncertain,
        token=present if command.preview else None,
        omitted=done.omitted,
        records_removed=removed,
        records_restored=restored,
    )
    return replace(result, summary=preview_summary(result, chat=command.rewinds_chat)) if command.preview else result


def _conversation_among(records: list[Record]) -> int:
    """How many are not the records of rewinds."""
    return sum(not (isinstance(x, Rewind) or (isinstance(x, Run) and x.kind == "rewind")) for x in records)


async def history_since(
    engine: Engine, session: Session, journal: Journal, entries: list[Entry], start: Run
) -> FileHistory:
    """It first looks for the changes of commands that were cut off."""
    sessions = await engine.sessions()

    async def catch_up(session: Session, journal: Journal) -> None:
        places = session_places(engine.home, journal.session, await session.options())
        await settle_leftover(journal, places)

    await catch_up(session, journal)
    children = {}
    for child_id in await sessions.store.database.run(queries.children_of, session.id):
        async with sessions.edit(child_id) as (child, theirs):
            if theirs.session.times["created"] >= min(start.times.values()):
                await catch_up(child, theirs)
                record, child_entries = await read_session(sessions.store, child_id)
                children[child_id] = ChildWork(record, [each for each, _ in child_entries])
    return await read_history(
        sessions.store.database, journal.session, [record for record, _ in entries], start, children
    )


def find_start(entries: list[Entry], run_id: str | None) -> Run:
    """By default the last run that started and is still shown, so that repeating a rewind goes further back."""
    runs = {record.pos: record for record, _ in entries if isinstance(record, Run)}
    for run in reversed(runs.values()):
        if run.id == run_id or not (run_id or run.removed or run.kind == "rewind" or "running" not in run.times):
            return runs.get(origin(run), run)
    if not run_id:
        raise YuukiError("not_found", N_("The session has no run to rewind."))
    raise YuukiError("not_found", N_("The session has no run {run_id!r}.").format(run_id=run_id))


async def _carry_out(
    session: Session,
    journal: Journal,
    command: SessionRewind,
    start: Run,
    files: FilePlan,
    chat: ChatPlan,
    *,
    redo: bool,
) -> tuple[str, FileReport]:
    what = (
        N_("Rewind")
        if command.files and command.rewinds_chat
        else N_("Rewind the files")
        if command.files
        else N_("Rewind the chat")
    )
    run = journal.put(Run(status="running", kind="rewind", text=what, target_id=start.id), sync=True)
    update_activity(journal)
    statements = []
    try:
        await journal.stored()
        if command.files:
            await restore(journal, run, files)
            statements = await take_stock(journal, run, files)
        found = await to_thread.run_sync(report, files, journal.session.workspace)
    except Exception as error:
        await _fail(journal, run, error)
        raise
    journal.batch().add(*statements)
    rewind_chat(journal, chat)
    if session.runner:
        session.runner.jobs.forget(record.pos for record in chat.remove if isinstance(record, Job))
    outcome = found if command.files else _NO_FILES
    record = Rewind(run_id=run.id, files=command.files, chat=command.rewinds_chat, outcome=outcome, redo=redo)
    unchosen = [shown_path(journal.session.workspace, path) for path in files.unchosen if command.rewinds_chat]
    merged = files.merged.keys() & files.moves.keys() if command.files else set()
    names = [shown_path(journal.session.workspace, path) for path in merged]
    told = for_model(found, files=command.files, chat=command.rewinds_chat, unchosen=unchosen, merged=names)
    journal.put(record, told, sync=True)
    # They hold lines that the model has not seen, and still will if this rewind is undone.
    session.forget_seen_files(merged)
    if command.rewinds_chat:
        journal.change(journal.session, context=None)
        # These follow the chat. Where the file does not, the model has to read it before it can change it.
        session.rewind_seen_files({path: state.digest.hex() for path, state in files.earlier.items()})
    end_run(journal, run, "completed")
    return run.id, found


async def _fail(journal: Journal, run: Run, error: Exception) -> None:
    cause = (
        error
        if isinstance(error, YuukiError)
        else YuukiError("internal", N_("Yuuki has a bug: {error!a:.300}.").format(error=error))
    )
    try:
        await record_cut_short(journal, run)
    finally:
        end_run(journal, run, "failed", error=Failure(code=cause.code, message=cause.message))
