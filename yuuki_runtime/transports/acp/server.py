"""One editor, from its first line until it leaves."""

import asyncio
import signal
from contextlib import suppress
from typing import Any, cast

import acp
from acp.agent.router import build_agent_router
from acp.connection import Connection

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.transports.acp.agent import Agent
from yuuki_runtime.transports.acp.editor import Editor
from yuuki_runtime.transports.acp.errors import INVALID_REQUEST, translated
from yuuki_runtime.transports.acp.runtime import Runtime
from yuuki_runtime.transports.acp.wire import Wire

LAST_ANSWERS_SECONDS = 2
AFTER_SIGNAL_SECONDS = 0.2


class AcpServer:
    def __init__(self, runtime: Runtime, stdin: int, stdout: int) -> None:
        self._client = runtime.client
        self._stopped: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._wire = Wire(stdin, stdout, self._hold_back, lambda: self.stop(0))
        self._connection = Connection(self._handle, self._wire)
        self._editor = Editor(self._connection)
        self._agent = Agent(runtime, self._editor)
        # The router answers "method not found" for the methods that the agent leaves out.
        self._router = build_agent_router(cast(acp.Agent, self._agent))

    async def serve(self) -> int:
        """Returns the exit status. What becomes of open runs is up to whoever closes the client."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self.stop, 128 + number)
        status = await self._stopped
        self._client.set_full(False)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._wire.settled(), AFTER_SIGNAL_SECONDS if status else LAST_ANSWERS_SECONDS)
        await self._connection.close()
        return status

    def stop(self, status: int, why: YuukiError | None = None) -> None:
        """`why` answers the open prompts."""
        if not self._stopped.done():
            self._stopped.set_result(status)
            self._agent.leave(why)

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Any:
        if self._editor.capabilities is None and method != "initialize":
            raise acp.RequestError(INVALID_REQUEST, "Send `initialize` first.")
        try:
            return await self._router(method, params, is_notification)
        except YuukiError as error:
            raise translated(error, params and params.get("sessionId")) from None

    def _hold_back(self, full: bool) -> None:
        # An engine that waits for a stalled reader could not shut down.
        if not self._stopped.done():
            self._client.set_full(full)
