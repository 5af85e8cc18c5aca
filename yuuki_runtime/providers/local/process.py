"""The runtime's handle on the process that holds one model."""

import os
from contextlib import AsyncExitStack
from pathlib import Path

import msgspec

from yuuki_runtime.protocol.codec import encode_line
from yuuki_runtime.providers.local.messages import Chat, Failed, Report
from yuuki_runtime.providers.model import ModelError
from yuuki_runtime.system import workers
from yuuki_runtime.system.processes import Launcher

_decode = msgspec.json.Decoder(Report).decode


class Worker:
    def __init__(self, name: str, process: workers.Worker, stack: AsyncExitStack) -> None:
        self.name = name
        self._process = process
        self._stack = stack

    @classmethod
    async def start(cls, launcher: Launcher, name: str, log: Path) -> "Worker":
        argv, stack = [*workers.python_module(f"{__package__}.worker"), name], AsyncExitStack()
        try:
            starting = workers.start_worker(launcher, argv, os.getcwd(), log)
            return cls(name, await stack.enter_async_context(starting), stack)
        except OSError as error:
            raise ModelError("provider_error", f"The local model's process could not start: {error}") from None

    @property
    def has_ended(self) -> bool:
        return self._process.has_ended

    async def send(self, chat: Chat) -> None:
        await self._process.send(encode_line(chat))

    async def receive(self) -> Report:
        """The next report. A failure, or the worker's death, is raised as `ModelError`."""
        if (line := await self._process.receive()) is None:
            raise ModelError(
                "provider_error",
                f"The process that runs {self.name} died ({await self._process.fate()}). The usual cause is too little "
                f"memory: close other programs, choose a smaller model, or use a hosted one. Its log is "
                f"{self._process.log}.",
            )
        report: Report = _decode(line)
        if isinstance(report, Failed):
            raise ModelError(report.code, report.message)
        return report

    async def aclose(self) -> None:
        await self._stack.aclose()
