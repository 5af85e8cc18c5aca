"""Commands that give a session work: a prompt, a steer, a retry, a host's own call, or a compaction."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from yuuki_runtime.agent.calls import call_for_host
from yuuki_runtime.agent.compaction import compact_on_request
from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.agent.loop import converse, go_on
from yuuki_runtime.agent.runner import Task
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.handlers.sessions import choose_model, create_session
from yuuki_runtime.engine.host import Host
from yuuki_runtime.engine.session import Session
from yuuki_runtime.engine.settings import own_settings_in
from yuuki_runtime.language import N_, _
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import (
    Attachment,
    HostCall,
    RunRetry,
    RunStart,
    RunSteer,
    SessionBudget,
    SessionCompact,
    SessionNew,
)
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.presentation import can_go_on
from yuuki_runtime.protocol.records import Message, Record, Run, Steer, decode_record, locate
from yuuki_runtime.protocol.results import RunRef, SteerRef
from yuuki_runtime.sandbox.temp import temp_folder
from yuuki_runtime.store import images, keys, queries
from yuuki_runtime.store.store import no_such_session
from yuuki_runtime.system.suspension import owned_by

if TYPE_CHECKING:
    from yuuki_runtime.agent.structured import OutputCheck
    from yuuki_runtime.engine.run_factory import RunFactory

Starting = RunStart | RunRetry | HostCall | SessionCompact

# Such a prompt may call for a skill or a command file, which only the start of a run expands.
_CALLS_BY_NAME = r"\s*/[^\s/]+(\s|\Z)"


async def start(engine: Engine, host: Host, command: RunStart) -> RunRef:
    if not command.attachments:
        _require_text(command.text)
    return await _start_run(engine, host, partial(_prompt_task, engine, host, command), command)


async def steer(engine: Engine, host: Host, command: RunSteer) -> SteerRef:
    _require_text(command.text)
    sessions = await engine.sessions()
    async with keys.claim(sessions.store, "steer", command.key, command) as claim:
        if claim.earlier:
            return SteerRef(claim.earlier)
        async with sessions.edit_around(command.run_id) as (_session, journal):
            run = await journal.still_open(Run, command.run_id)
            if run.kind != "prompt":
                raise YuukiError("invalid_command", N_("That run asks no model. Send the text as a new prompt."))
            if run.status == "cancelling":
                raise YuukiError("already_settled", N_("The run is being cancelled. Send the text as a new prompt."))
            added = journal.put_waiting(Steer(run_id=run.id, status="pending", text=command.text, key=command.key))
            claim.save(journal.batch(), run.session_id, added.id)
    return SteerRef(added.id)


async def retry(engine: Engine, host: Host, command: RunRetry) -> RunRef:
    return await _start_run(engine, host, None, command)


async def call_tool(engine: Engine, host: Host, command: HostCall) -> RunRef:
    if (command.name is None) == (command.command is None) or (command.input and command.name is None):
        raise YuukiError("invalid_command", "tool.call needs either a `name` and its `input`, or a `command`.")
    name, arguments = (command.name, command.input) if command.name else ("shell", {"command": command.command})
    if not codec.is_shallow(arguments):
        raise YuukiError("invalid_command", "tool.call: `input` is nested too deeply.")
    told = f"I ran {name} myself, with {codec.encode(arguments).decode()}"
    text = told if command.name else f"!{command.command}"
    task = Task(text, UserTurn(text=told), "tool", partial(call_for_host, name, arguments))
    return await _start_run(engine, host, task, command)


async def compact(engine: Engine, host: Host, command: SessionCompact) -> RunRef:
    return await _start_run(
        engine, host, Task(_("Compact the session."), None, "compaction", compact_on_request), command
    )


async def _start_run(
    engine: Engine, host: Host, task: Task | Callable[[], Awaitable[Task]] | None, command: Starting
) -> RunRef:
    """A task that takes work to make is made only if the command is not a resent one. A retry has none yet."""
    session_id, key, hurried = command.session_id, command.key, False
    sessions = await engine.sessions()
    async with keys.claim(sessions.store, "run", key, replace(command, session_id=None)) as claim:
        if claim.earlier is None:
            task = await task() if callable(task) else task
            # The key covers a new session too, or a crash between the two commits would leave a second one.
            session_id = session_id or host.last_session
            session_id = session_id or await create_session(engine, host, SessionNew(key=key), for_run=True)
            run_factory = await engine.run_factory()
            # Nothing waits between the choice of a run or a steer and its record.
            async with sessions.edit(session_id) as (session, journal):
                if task := task or await _retry_task(journal):
                    made: Record = _submit(engine, host, session, journal, task, command, run_factory)
                else:
                    made, hurried = _cut_wait_short(engine, host, session), True
                if key:
                    claim.save(journal.batch(), session_id, made.id)
    if claim.earlier:
        used_in, pos = locate(claim.earlier)
        if session_id not in (None, used_in):
            raise YuukiError("conflict", N_("The key {key!r} was used in another session.").format(key=key))
        await sessions.rejoin(host, used_in, pos)
        if not (found := await sessions.store.database.run(queries.record, used_in, pos)):
            raise no_such_session(used_in)
        made = decode_record(found[0])
    run_id, steer_id = (made.run_id, made.id) if isinstance(made, Steer) else (made.id, None)
    # A resent retry has only the key to tell whose the run is.
    is_own = isinstance(made, Run) and made.key == key and not hurried
    host.note_started(run_id, joined=not is_own)
    # The run is committed, so its request can go out while the disk is flushed for the reply.
    await sessions.store.database.sync()
    return RunRef(made.session_id, run_id, steer_id)


def _submit(
    engine: Engine, host: Host, session: Session, journal: Journal, task: Task, command: Starting, factory: "RunFactory"
) -> Run | Steer:
    session.refuse_if_subagent()
    if engine.daemon:
        session.share_environment()
        task = task._replace(attended=host.attended, by_device=not host.admin)
        if host.pid:
            task = task._replace(work=partial(owned_by, host.pid, task.work))
    settings = own_settings_in(engine.home, journal.session.workspace, journal.session.project).settings
    model, notices = choose_model(engine.home, settings, journal.session.model)
    engine.refuse_if_stopping()
    _follow(host, session)
    if (runner := session.runner) and _may_steer(command, task) and (run := runner.steerable()):
        steer = journal.put_waiting(Steer(run_id=run.id, status="pending", text=task.text, key=command.key))
        if task.by_device:
            runner.note_device(run.id)
        return steer
    if model != journal.session.model:
        journal.change(journal.session, model=model)
    for notice in notices:
        journal.put(notice)
    return session.submit(task._replace(key=command.key), factory.runner)


def _cut_wait_short(engine: Engine, host: Host, session: Session) -> Run:
    """What a retry means while a run waits for its provider."""
    engine.refuse_if_stopping()
    if not ((runner := session.runner) and runner.active and runner.provider_wait.cut_short()):
        raise YuukiError("busy", N_("The session is working, so there is nothing to retry."))
    _follow(host, session)
    return runner.active


def _follow(host: Host, session: Session) -> None:
    if session.id not in host.subscriptions:
        session.subscribe_from_now(host)
    host.last_session = session.id


def _is_working(journal: Journal) -> bool:
    return any(journal.open_of(Run))


def _may_steer(command: Starting, task: Task) -> bool:
    """A steer carries nothing but text."""
    if not isinstance(command, RunStart) or command.if_busy != "steer":
        return False
    has_terms = command.output_schema is not None or command.budget != SessionBudget() or not task.attended
    return not (has_terms or command.attachments or re.match(_CALLS_BY_NAME, command.text))


async def _retry_task(journal: Journal) -> Task | None:
    """None if the session is working."""
    database, session_id = journal.store.database, journal.session_id
    while not _is_working(journal):
        seq, prompt, turn = journal.seq, None, None
        await journal.stored()
        run = await database.run(queries.last_prompt_run, session_id)
        if run and can_go_on(run):
            line = await database.run(queries.prompt_of, session_id, locate(run.retry_of or run.id)[1])
            prompt, turn = await journal.find(Message, decode_record(line).id) if line else (None, None)
        # Otherwise another host has changed the session meanwhile.
        if seq == journal.seq:
            break
    else:
        return None
    if not prompt or prompt.removed or not isinstance(turn, UserTurn):
        raise YuukiError("already_settled", N_("There is nothing to retry. Send a new prompt."))
    task = Task(_("Go on."), None, budget=turn.budget or SessionBudget())
    if (schema := turn.output_schema) is not None:
        task = task._replace(work=partial(converse, accept=await asyncio.to_thread(_output_check, schema)))
    return None if _is_working(journal) else task._replace(work=partial(go_on, task.work), resumes=(prompt, turn))


async def _prompt_task(engine: Engine, host: Host, command: RunStart) -> Task:
    budget = command.budget if command.budget != SessionBudget() else None
    task = Task(command.text, UserTurn(text=command.text, budget=budget), budget=command.budget)
    if not command.attachments and command.output_schema is None:
        return task
    sessions = await engine.sessions()
    folder = await sessions.workspace_of(session_id := command.session_id or host.last_session) or host.cwd
    temp = temp_folder(str(engine.home.data), session_id) if session_id else None
    named = [each.artifact_id for each in command.attachments if isinstance(each, Attachment) and each.artifact_id]
    earlier = await sessions.store.database.run(images.by_artifact_id, named) if named else {}
    database = str(sessions.store.database.path)

    def with_extras() -> Task:
        from yuuki_runtime.engine.attachments import attach

        turn, attached, files = attach(command.text, command.attachments, earlier, folder, database, temp)
        turn, work = replace(turn, budget=budget, output_schema=command.output_schema), task.work
        if command.output_schema is not None:
            check = _output_check(command.output_schema)
            turn, work = replace(turn, text=f"{turn.text}\n\n{check.request}"), partial(converse, accept=check)
        return task._replace(turn=turn, attached=attached, files=files, work=work)

    return await asyncio.to_thread(with_extras)


def _output_check(schema: dict[str, Any]) -> "OutputCheck":
    if not codec.is_shallow(schema):
        raise YuukiError("bad_schema", N_("The output schema is nested too deeply."))
    from yuuki_runtime.agent.structured import OutputCheck

    return OutputCheck(schema)


def _require_text(text: str) -> None:
    if not text or text.isspace():
        raise YuukiError("invalid_command", N_("The prompt is empty."))
