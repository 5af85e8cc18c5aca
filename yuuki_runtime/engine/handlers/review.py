"""The command that shows what a session has changed."""

import os
from contextlib import suppress

from msgspec.structs import replace

from yuuki_runtime.engine import rights
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.host import Host
from yuuki_runtime.engine.policy import session_places
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.commands import SessionDiff
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Run
from yuuki_runtime.protocol.results import Changes
from yuuki_runtime.store import options, undo
from yuuki_runtime.undo.chat import origin
from yuuki_runtime.undo.guard import settle_leftover
from yuuki_runtime.undo.history import read_history
from yuuki_runtime.undo.review import diff_page, records_from, subagents_in


async def diff(engine: Engine, host: Host, command: SessionDiff) -> Changes:
    sessions = await engine.sessions()
    database, session = sessions.store.database, await sessions.stored(command.session_id)
    if session.activity != "idle":
        await sessions.recover(session.id)
    records = await records_from(database, session.id)
    runs = {record.pos: record for record in records if isinstance(record, Run)}
    start = next((run for run in runs.values() if command.run_id in (None, run.id)), None)
    if start is None:
        if command.run_id:
            raise YuukiError("not_found", N_("The session has no run {run_id!r}.").format(run_id=command.run_id))
        return Changes([], more=False)
    children = await subagents_in(database, records)
    for session_id in session.id, *children:
        await _catch_up(engine, session_id)
    history = await read_history(database, session, records, runs.get(origin(start), start), children)
    chosen = await database.run(options.of_session, session.id)
    if history.chains:
        # A runtime that has run no command yet has not met the secrets that it must keep out of the diffs.
        here = session if os.path.isdir(session.workspace) else replace(session, workspace="/", worktree=None)
        await (await engine.run_factory()).context_without_run(here, chosen, lambda _: None, {}, {}).environment()
    places = session_places(engine.home, session, chosen)
    only = os.path.normpath(os.path.join(session.workspace, command.path)) if command.path else None
    page = await diff_page(
        sessions.store,
        history,
        session.workspace,
        only,
        command.after,
        lambda x: host.admin or rights.may_read(x, places),
    )
    return replace(page, target_id=start.id)


async def _catch_up(engine: Engine, session_id: str) -> None:
    """Look for the changes of a command that was cut off. One that is still running shows when it has ended."""
    sessions = await engine.sessions()
    if await sessions.store.database.run(undo.open_step, session_id) and await sessions.recover(session_id):
        with suppress(YuukiError):
            async with sessions.edit(session_id, alone=True, beside_jobs=True) as (session, journal):
                places = session_places(engine.home, journal.session, await session.options())
                await settle_leftover(journal, places)
