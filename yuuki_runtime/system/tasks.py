"""The owner of tasks that outlive the function that starts them. Any other task belongs to an anyio task group."""

import asyncio
import logging
from collections.abc import Coroutine
from contextvars import Context
from typing import Any, TypeVar

T = TypeVar("T")


class Tasks:
    """Whatever has one waits for its tasks, or cancels them, when it closes. It is true while any is running."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, T], *, context: Context | None = None) -> "asyncio.Task[T]":
        """The caller awaits the task for its outcome."""
        task = asyncio.create_task(work, context=context)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    def spawn(self, work: Coroutine[Any, Any, None], *, context: Context | None = None) -> "asyncio.Task[None]":
        """Nobody needs the outcome, so a crash is logged."""
        task = self.start(work, context=context)
        task.add_done_callback(_log_crash)
        return task

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def wait(self) -> None:
        """For those that are running now. Cancelling the wait does not cancel them."""
        if self._running:
            await asyncio.wait(self._running)

    async def aclose(self) -> None:
        while self._running:
            self.cancel()
            await self.wait()


def _log_crash(task: "asyncio.Task[None]") -> None:
    if not task.cancelled() and task.exception():
        logging.error("A task crashed", exc_info=task.exception())
