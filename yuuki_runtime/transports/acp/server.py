"""One editor, from its first line until it leaves."""

import asyncio
import signal
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.transports.acp.peers import INITIALIZED, EngineClient
from yuuki_runtime.transports.acp.wire import JsonRpcStdio

if TYPE_CHECKING:
    from yuuki_runtime.transports.acp.agent import AcpAgent

LAST_ANSWERS_SECONDS = 2
AFTER_SIGNAL_SECONDS = 0.2


class AcpServer:
    def __init__(self, client: EngineClient, stdin: int, stdout: int, *, shared: bool) -> None:
        self._client, self._shared = client, shared
        self._stopped: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._wire = JsonRpcStdio(stdin, stdout, self._hold_back, lambda: self.stop(0))
        self._agent: AcpAgent | None = None

    async def serve(self) -> int:
        """Returns the exit status. What becomes of open runs is up to whoever closes the client."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self.stop, 128 + number)
        async with asyncio.TaskGroup() as group:
            beginning = group.create_task(self._begin())
            status = await self._stopped
            beginning.cancel()
        self._client.set_full(False)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._wire.settled(), AFTER_SIGNAL_SECONDS if status else LAST_ANSWERS_SECONDS)
        await (self._agent.aclose() if self._agent else self._wire.close())
        return status

    def stop(self, status: int, why: YuukiError | None = None) -> None:
        """`why` answers the open prompts."""
        if not self._stopped.done():
            self._stopped.set_result(status)
            if self._agent:
                self._agent.leave(why)

    async def _begin(self) -> None:
        # The SDK takes longer to import than all the rest, so the first request is answered before that.
        greeting = await self._wire.handshake(INITIALIZED)
        _import_sdk()
        from yuuki_runtime.transports.acp.agent import AcpAgent

        self._agent = AcpAgent(self._client, self._wire, shared=self._shared)
        await self._agent.take_greeting(greeting)

    def _hold_back(self, full: bool) -> None:
        # An engine that waits for a stalled reader could not shut down.
        if not self._stopped.done():
            self._client.set_full(full)


def _import_sdk() -> None:
    """It has some 350 models, and we use few. None is to read its docstrings from the source, or be built unused."""
    from pydantic import BaseModel

    def lighten(model: type[BaseModel], /, **_: object) -> None:
        model.model_config.update({"use_attribute_docstrings": False, "defer_build": True})

    # The SDK's own base class passes through this hook first, and the others inherit its settings.
    hook = "__pydantic_init_subclass__"
    original = vars(BaseModel)[hook]
    setattr(BaseModel, hook, classmethod(lighten))
    try:
        import_module("acp")
    finally:
        setattr(BaseModel, hook, original)
