"""One host following one session, with no gap.

A subscription either follows the live changes or catches up from the store. Opening a session, reconnecting, and
recovering from a host that stopped reading are all the same catch-up.
"""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from yuuki_runtime.agent.journal import Told
from yuuki_runtime.engine.outbox import Outbox
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.events import Delta, Error
from yuuki_runtime.store import queries

if TYPE_CHECKING:
    from yuuki_runtime.engine.live import LiveSession


class Subscription:
    def __init__(self, live: "LiveSession", outbox: Outbox, cursor: int) -> None:
        self.live = live
        self.cursor = cursor
        self.lagging: asyncio.Task[None] | None = None
        self.on_change: Callable[[], None] | None = None
        self._outbox = outbox
        self._following = True

    def tell(self, events: list[Told]) -> None:
        if self.on_change:
            self.on_change()
        if self._following and self._outbox.overflowing:
            self.fall_behind()
        if not self._following:
            return
        lines: list[bytes] = []
        for event in events:
            if isinstance(event, Delta):
                self._send(lines)
                self._outbox.send_delta(event)
            elif event[0].seq > self.cursor:
                self.cursor = event[0].seq
                lines.append(event[1])
        self._send(lines)

    def report(self, error: YuukiError) -> None:
        self._outbox.send(codec.encode_line(Error(None, error.code, error.message, self.live.id)))
        if self.on_change:
            self.on_change()

    def fall_behind(self) -> None:
        if self._following:
            self._following = False
            self.lagging = asyncio.create_task(self._rejoin())

    async def catch_up(self, from_pos: int = 1) -> None:
        """Send the session's record, its open records and all that changed after the cursor, then follow.

        Of the records born before `from_pos`, only those go out that the host needs to show what is going on.
        """
        self._following = False
        database, session_id = self.live.store.database, self.live.id
        await self._outbox.drained()
        head = await database.run(queries.head, session_id)
        if head is None:
            return
        always = sorted((head.session, *head.open))
        kept = {row.pos for row in always}
        older, more = [row for row in always if row.seq <= self.cursor], True
        while more:
            await self._outbox.drained()
            # The store's thread works in order, so this page holds every change told so far, and none told later.
            rows, more = await database.run(queries.changed_after, session_id, self.cursor)
            view, changed = self.live.view, {row.pos for row in rows}
            page = [row for row in older if row.pos not in changed]
            page += [row for row in rows if row.pos >= from_pos or row.pos in kept or row.seq > head.seq]
            self._send([view.line(row) for row in page])
            self.cursor, older = rows[-1].seq if rows else self.cursor, []
        self._send(view.streaming(but={row.pos for row in page}))
        self._following = True

    def end_with(self, line: bytes) -> None:
        """The session is gone, so even a host that has fallen behind gets this line and nothing to catch up from."""
        if not self._following:
            self._outbox.send(line)

    def close(self) -> None:
        self.live.subscriptions.discard(self)
        self.live.sessions.forget_if_unused(self.live)
        if self.lagging:
            self.lagging.cancel()

    async def _rejoin(self) -> None:
        try:
            await self.catch_up()
        except YuukiError as error:
            self.report(error)
        finally:
            self.lagging = None

    def _send(self, lines: list[bytes]) -> None:
        if lines:
            self._outbox.send(b"".join(lines))
            lines.clear()
