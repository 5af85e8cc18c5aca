"""Brings a new connection to where the last one was."""

from collections.abc import Awaitable, Callable

from yuuki_runtime.client.events import Trouble
from yuuki_runtime.client.mirror import Mirror
from yuuki_runtime.client.requests import Event
from yuuki_runtime.protocol.errors import YuukiError

Ask = Callable[..., Awaitable[Event]]


async def resume(mirror: Mirror, ask: Ask) -> None:
    for session_id in list(mirror.open):
        try:
            await reopen(mirror, ask, session_id)
        except YuukiError as error:
            if error.code == "shutting_down":
                raise
            if error.code == "not_found":
                mirror.deleted(session_id)
            else:
                mirror.tell(Trouble(session_id, error))
    if mirror.watching:
        await ask("session.watch")
        await _refresh_sessions(mirror, ask)


async def reopen(mirror: Mirror, ask: Ask, session_id: str) -> None:
    try:
        await ask("session.open", sessionId=session_id, after=mirror.open[session_id].cursor or None)
    except YuukiError as error:
        if error.code != "bad_cursor":
            raise
        # The store is older than the view, as after a backup was restored.
        mirror.start_over(session_id)
        await ask("session.open", sessionId=session_id)


async def _refresh_sessions(mirror: Mirror, ask: Ask) -> None:
    """`session.watch` says nothing of what happened while the client was away."""
    unseen = {session.id: session.seq for session in mirror.view.sessions()}
    cursor = None
    while True:
        page = await ask("session.list", cursor=cursor)
        for session in page["sessions"]:
            if unseen.pop(session["id"], None) or cursor is None:
                mirror.put(session)
        for damaged in page["damaged"]:
            unseen.pop(damaged, None)
        if not (unseen and (cursor := page["cursor"])):
            break
    for session_id, seq in unseen.items():
        # One that changed during the paging has moved to a page that was already read.
        if mirror.view[session_id].seq == seq:
            mirror.deleted(session_id)
