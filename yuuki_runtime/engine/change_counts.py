"""Counts the files and lines that a run has changed. Undo is loaded only if it may have changed any."""

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.protocol.records import ChangeCounts, Run
from yuuki_runtime.store import queries


async def changes_of(journal: Journal, run: Run) -> ChangeCounts | None:
    if not await journal.store.database.run(queries.may_have_changes, run.session_id, run.pos):
        return None
    from yuuki_runtime.undo.review import count_changes

    await journal.stored()
    return await count_changes(journal.store.database, journal.session, run)
