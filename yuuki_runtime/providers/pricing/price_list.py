"""The price library, in a worker that leaves when it has been idle a while: it is as large as the whole runtime."""

import asyncio
import logging
import os
import sys
import time
from contextlib import suppress

import msgspec

from yuuki_runtime.interpreter import OWN_PYTHON
from yuuki_runtime.protocol import codec
from yuuki_runtime.system.processes import Child, KeeperLostError, Launcher

IDLE_SECONDS = 60
ANSWER_SECONDS = 10

Quote = tuple[float | None, int | None]
_Question = tuple[bytes, "asyncio.Future[Quote]"]


class PriceList:
    def __init__(self, launcher: Launcher) -> None:
        self.windows: dict[tuple[str, str], int] = {}
        self._launcher = launcher
        self._questions: asyncio.Queue[_Question] = asyncio.Queue()
        self._serving: asyncio.Task[None] | None = None

    def warm(self) -> None:
        """Called as a request goes out, so that the library loads while the model thinks."""
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())

    async def cost(self, provider: str, model: str, tokens: dict[str, int]) -> float | None:
        """None if the price is unknown, for whatever reason."""
        answer: asyncio.Future[Quote] = asyncio.get_running_loop().create_future()
        self._questions.put_nowait((codec.encode_line([provider, model, tokens, time.time()]), answer))
        self.warm()
        cost, window = await answer
        if window:
            self.windows[provider, model] = window
        return cost

    async def aclose(self) -> None:
        if self._serving:
            self._serving.cancel()
            await asyncio.wait([self._serving])

    async def _serve(self) -> None:
        argv = [sys.executable, "-P", os.path.join(os.path.dirname(__file__), "worker.py")]
        first = True
        try:
            # A question that comes while an idle worker leaves starts another.
            while first or not self._questions.empty():
                first = False
                with open(os.devnull, "wb") as null:
                    async with self._launcher.start(argv, "/", OWN_PYTHON, stdin=True, stderr=null.fileno()) as worker:
                        while question := await self._next():
                            await self._answer(worker, *question)
        except (OSError, KeeperLostError, TimeoutError, msgspec.DecodeError):
            logging.exception("The price library failed")
        finally:
            while not self._questions.empty():
                _settle(self._questions.get_nowait()[1], (None, None))

    async def _next(self) -> _Question | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(IDLE_SECONDS):
                return await self._questions.get()
        return None

    async def _answer(self, worker: Child, line: bytes, answer: "asyncio.Future[Quote]") -> None:
        quote: Quote = None, None
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await worker.write(line)
                reply = b""
                while not reply.endswith(b"\n") and (data := await worker.read()):
                    reply += data
            quote = msgspec.json.decode(reply, type=Quote)
        finally:
            _settle(answer, quote)


def _settle(answer: "asyncio.Future[Quote]", quote: Quote) -> None:
    if not answer.done():
        answer.set_result(quote)
