"""Keeps the ends of many answers from holding up the text of all others."""

import asyncio

import anyio

from yuuki_runtime.providers.model import Answer, Model, Request


class FairModel:
    """Recording an answer costs as much as relaying ten deltas, so only one answer ends in a turn of the event loop.

    All runs share `ending`. To a recording and to a cancel, the wait for it is part of the response.
    """

    def __init__(self, model: Model, ending: anyio.Semaphore) -> None:
        self.name = model.name
        self._model, self._ending = model, ending

    @property
    def context_window(self) -> int | None:
        return self._model.context_window

    async def respond(self, request: Request, answer: Answer) -> None:
        await self._model.respond(request, answer)
        await self._ending.acquire()
        # Only in the next turn, so an answer that ends alone waits for nothing.
        asyncio.get_running_loop().call_soon(self._ending.release)
