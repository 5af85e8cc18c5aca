"""A session that the editor has open."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress

from yuuki_runtime.language import N_
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.wording import answer_meant
from yuuki_runtime.system.tasks import Tasks
from yuuki_runtime.transports.acp import options
from yuuki_runtime.transports.acp.peers import Editor, Json
from yuuki_runtime.transports.acp.turns import Turns
from yuuki_runtime.transports.acp.updates import OPEN_STATUSES, SessionUpdates
from yuuki_runtime.transports.acp.wire import ANSWERED, invalid

_BUG = N_("Yuuki has a bug: {error!r}. See yuuki.log.")
_ELSEWHERE = N_("Another process is working in this session. Open it again later to see the rest.")


class EditorSession:
    """Events wait in a queue, since drawing one may take a command, such as reading a cut field."""

    _updates: SessionUpdates

    def __init__(self, editor: Editor, session_id: str) -> None:
        self.id, self.is_ready = session_id, False
        self.record: Json = {}
        self._editor, self._request = editor, editor.client.request
        self._events: asyncio.Queue[Json] = asyncio.Queue()
        self._turns = Turns()
        self._following = Tasks()
        self._commands = [options.COMPACT]
        self._cancel_sent = False
        self._cancels = 0

    def receive(self, event: Json) -> None:
        if event["type"] == "session":
            self.record.update(event)
        elif event["type"] == "run":
            self._cancel_sent &= event["status"] not in ("queued", "running")
        self._events.put_nowait(event)

    async def subscribe(self, *, whole: bool) -> bool:
        """Whether we can take part, which we cannot while another process owns it."""
        self._stop_following()
        self._turns.typed_here.clear()
        self._events = asyncio.Queue()
        opened = await self._request("session.open", sessionId=self.id, **({"after": 0} if whole else {"limit": 1}))
        return not opened.get("elsewhere")

    async def present(self, *, history: bool, notices: bool, live: bool) -> Json:
        """Draws what `subscribe` brought, and follows the session once the editor has this result."""
        self._updates = SessionUpdates(self._editor, self.record, self._turns, self._following, self.receive)
        result = options.settings(self.record, self._editor.models)
        records = _snapshot(self._events.get_nowait() for _ in range(self._events.qsize()))
        past = []
        for record in records:
            kind, is_open = record["type"], record.get("status") in OPEN_STATUSES or self._turns.follows(record["id"])
            if history and kind not in ("session", "notice", "approval", "question"):
                past.append(record)
            elif kind == "session" or (is_open and live) or (kind == "notice" and notices):
                self._events.put_nowait(record)
        for record in past:
            await self._updates.show(record)
        if not live:
            await self._updates.messages.remark(f"{self.id}-elsewhere", _ELSEWHERE)
        self._following.spawn(self._follow())
        self.is_ready = True
        return result

    async def prompt(self, prompt: Json) -> str:
        """Returns the stop reason."""
        self._cancel_sent, cancels = False, self._cancels
        # Shielded, or a withdrawn request would leave a run behind whose id nobody has.
        starting = self._turns.starting.start(self._start(prompt))
        try:
            reason = await self._turns.stop_reason(await asyncio.shield(starting))
        except YuukiError:
            if self._cancels == cancels:
                raise
        except asyncio.CancelledError:
            if self.is_ready:
                with suppress(YuukiError):
                    await self._request("run.cancel", runId=await starting)
            raise
        # ACP wants this answer after a cancel, even if the run failed or finished in the same moment.
        return reason if self._cancels == cancels else "cancelled"

    async def cancel(self) -> None:
        self._cancels += 1
        if not self._cancel_sent:
            self._cancel_sent = True
            # The prompt that came just before this must reach the engine first.
            await asyncio.sleep(0)
            with suppress(YuukiError):
                await self._request("run.cancel", sessionId=self.id)

    async def cancel_and_wait(self) -> None:
        await self.cancel()
        await self._turns.all_ended()

    def leave(self, why: YuukiError | None = None) -> None:
        fate = N_("goes on in the daemon") if self._editor.shared else N_("is interrupted")
        self._turns.abandon(
            why or YuukiError("shutting_down", N_("The editor has left the session. Its run {fate}.").format(fate=fate))
        )
        self._stop_following()

    def close(self) -> None:
        self._stop_following()
        self._turns.starting.cancel()

    async def _start(self, prompt: Json) -> str:
        if question := self._updates.question:
            if prompt["attachments"]:
                raise invalid(N_("The run is waiting for the answer to its question, which can only be text."))
            self._updates.question, answer = None, answer_meant(question["choices"], prompt["text"])
            responding = self._request("question.respond", questionId=question["id"], answer=answer or None)
            return await self._turns.start(responding, question["runId"])
        if prompt["text"].strip() == "/compact" and options.COMPACT in self._commands:
            return await self._turns.start(self._request("session.compact", sessionId=self.id))
        return await self._turns.start(self._request("run.start", sessionId=self.id, **prompt))

    async def _follow(self) -> None:
        await ANSWERED.get().wait()
        self._following.spawn(self._offer_commands())
        while True:
            event = await self._events.get()
            await self._turns.all_known()
            try:
                await self._updates.show(event)
            except Exception as error:
                # Otherwise the editor would wait for ever on a turn that nothing ends.
                logging.exception("A record could not be shown")
                self._turns.fail_all(YuukiError("internal", _BUG.format(error=error)))

    async def _offer_commands(self) -> None:
        self._commands = await options.commands(self._editor.client, self.id)
        await self._editor.update(self.id, "available_commands_update", availableCommands=self._commands)

    def _stop_following(self) -> None:
        self.is_ready = False
        self._following.cancel()


def _snapshot(events: Iterable[Json]) -> list[Json]:
    """Lines in the order of their changes, as records in the order of the conversation."""
    view: dict[str, Json] = {}
    for event in events:
        if "seq" in event:
            view[event["id"]] = event
        elif event["type"] == "delta" and (record := view.get(event["id"])):
            record[event["field"]] = record.get(event["field"], "") + event["text"]
    records = sorted(view.values(), key=lambda record: record["pos"])
    # How a run ended is told after all that it did.
    last_of_run = {record.get("runId"): record["pos"] for record in records}
    return sorted(records, key=lambda record: (last_of_run.get(record["id"], record["pos"]), record["type"] == "run"))
