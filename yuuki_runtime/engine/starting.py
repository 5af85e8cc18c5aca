"""Accepts a run of any kind into a session."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from yuuki_runtime.engine import keys
from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.creation import choose_model, create_session
from yuuki_runtime.engine.settings import settings_in
from yuuki_runtime.protocol.commands import HostCall, RunStart, SessionCompact, SessionNew
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import locate
from yuuki_runtime.protocol.results import RunRef

if TYPE_CHECKING:
    from yuuki_runtime.agent.runner import Task


async def start_run(
    connection: Connection, task: "Task | Callable[[], Awaitable[Task]]", command: RunStart | HostCall | SessionCompact
) -> RunRef:
    """A task that takes work to make is made only if the command is not a resent one."""
    session_id, key = command.session_id, command.key
    sessions = await connection.engine.sessions()
    async with keys.claim(sessions.store, "run", key, replace(command, session_id=None)) as claim:
        if claim.earlier is None:
            task = await task() if callable(task) else task
            # The key covers a new session too, or a crash between the two commits would leave a second one.
            session_id = session_id or connection.last_session
            session_id = session_id or await create_session(connection, SessionNew(key=key), for_run=True)
            run_id = await _submit(connection, task, session_id, claim)
    if claim.earlier:
        used_in, pos = locate(run_id := claim.earlier)
        if session_id not in (None, used_in):
            raise YuukiError("conflict", f"The key {key!r} was used in another session.")
        await connection.rejoin(used_in, pos)
    if (used_in := locate(run_id)[0]) in connection.subscriptions:
        connection.started[used_in] = run_id
    # The run is committed, so its request can go out while the disk is flushed for the reply.
    await sessions.store.database.sync()
    return RunRef(used_in, run_id)


async def _submit(connection: Connection, task: "Task", session_id: str, claim: keys.Claim) -> str:
    engine = connection.engine
    sessions, outfitter = await engine.sessions(), await engine.outfitter()
    async with sessions.edit(session_id) as (live, journal):
        live.refuse_if_subagent()
        if engine.daemon:
            sessions.share_environment(session_id)
            task = task._replace(attended=connection.attended, by_device=not connection.admin)
        settings = settings_in(engine.home, journal.session.workspace, journal.session.project).settings
        model, notices = choose_model(engine.home, settings, journal.session.model)
        engine.refuse_if_stopping()
        if session_id not in connection.subscriptions:
            subscription = connection.subscribe(live, live.told_seq)
            if live.view.has_open:
                subscription.fall_behind()
        connection.last_session = session_id
        if model != journal.session.model:
            journal.change(journal.session, model=model)
        for notice in notices:
            journal.put(notice)
        runner = live.runner = live.runner or outfitter.runner(live, journal, engine.attended)
        run = runner.submit(task)
        claim.save(journal, run.id)
        if run.status == "running":
            sessions.hold_during(live, runner.work())
    return run.id
