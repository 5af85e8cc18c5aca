"""Keeps the ends of many answers from holding up the text of all others."""

import anyio
from anyio.lowlevel import checkpoint

from yuuki_runtime.providers.model import Answer, Model, Request


class FairModel:
    """Recording an answer costs as much as relaying ten deltas, so only one answer ends in a turn of the event loop.

    All runs share `ending`. To a recording and to a cancel, the wait for it is part of the response.
    """

    def __init__(self, model: Model, ending: anyio.Lock) -> None:
        self.name = model.name
        self._model, self._ending = model, ending

    @property
    def context_window(self) -> int | None:
        return self._model.context_window

    async def respond(self, request: Request, answer: Answer) -> None:
        await self._model.respond(request, answer)
        async with self._ending:
            await checkpoint()
