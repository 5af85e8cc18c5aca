"""A session's tool calls, as far as the editor has been told of them."""

import asyncio
from collections.abc import Callable

from yuuki_runtime.transports.acp.drawing import draw
from yuuki_runtime.transports.acp.editor import Editor
from yuuki_runtime.transports.acp.runtime import Json, Runtime

# ACP cannot append to a call's content, so each update repeats the output so far.
REDRAW_SECONDS = 0.1


class Calls:
    """`remind` is given a call's id when it is time to `redraw` it."""

    def __init__(self, runtime: Runtime, editor: Editor, session: Json, remind: Callable[[str], None]) -> None:
        self._runtime, self._editor, self._session, self._remind = runtime, editor, session, remind
        self._open: dict[str, Json] = {}
        self._drawn: dict[str, Json] = {}
        self._ended: set[str] = set()
        self._due: set[str] = set()
        self._held: set[str] = set()

    async def show(self, call: Json) -> None:
        if call["id"] not in self._ended:
            self._open[call["id"]] = call
            await self.redraw(call["id"])

    def append(self, call_id: str, output: str) -> None:
        if call := self._open.get(call_id):
            call["output"] = call.get("output", "") + output
            self._redraw_soon(call_id)

    def hold(self, call_id: str) -> Json:
        """A permission request is drawn in the call's place, and no update may replace what a person is reading."""
        self._held.add(call_id)
        return self._drawn.get(call_id, {})

    def release(self, call_id: str) -> None:
        self._held.discard(call_id)
        if call_id in self._drawn:
            self._drawn[call_id] = {}
            self._redraw_soon(call_id)

    async def redraw(self, call_id: str) -> None:
        self._due.discard(call_id)
        if call_id not in self._open:
            return
        fields = await draw(self._runtime, self._open[call_id], self._session["workspace"])
        ended = fields["status"] in ("completed", "failed")
        if call_id in self._held and not ended:
            return
        before = self._drawn.pop(call_id, None)
        if ended:
            self._ended.add(call_id)
            del self._open[call_id]
        else:
            self._drawn[call_id] = fields
        known = {} if before is None or call_id in self._held else before
        if changed := {name: value for name, value in fields.items() if value != known.get(name)}:
            kind = "tool_call" if before is None else "tool_call_update"
            await self._editor.update(self._session["id"], kind, toolCallId=call_id, **changed)

    def _redraw_soon(self, call_id: str) -> None:
        if call_id not in self._due:
            self._due.add(call_id)
            asyncio.get_running_loop().call_later(REDRAW_SECONDS, self._remind, call_id)
