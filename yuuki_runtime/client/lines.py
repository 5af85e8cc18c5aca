"""A client that keeps no view, and passes on each line as it comes, from its own process's engine or the daemon."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Self

import msgspec

from yuuki_runtime.client.requests import Event, Requester


class LineClient(Requester):
    def __init__(self) -> None:
        super().__init__()
        self.on_event: Callable[[Event, bytes], None] = lambda event, line: None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    @abstractmethod
    def set_full(self, full: bool) -> None: ...

    @abstractmethod
    async def aclose(self) -> None: ...

    def _take(self, line: bytes) -> None:
        event = msgspec.json.decode(line)
        self.on_event(event, line)
        if request := self._answered_by(event):
            request.settle(event)
