"""A host in the engine's own process. It sends the same commands and reads the same lines as any other."""

from yuuki_runtime.client.lines import LineClient
from yuuki_runtime.client.requests import Event as Event
from yuuki_runtime.client.requests import PendingCommand
from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.protocol.parsing import parse_command
from yuuki_runtime.system.tasks import Tasks


class EmbeddedClient(LineClient):
    def __init__(self, engine: Engine, cwd: str) -> None:
        super().__init__()
        self.engine = engine
        self._connection = Connection(engine, cwd, self._receive, lambda full: None)
        self._tasks = Tasks()
        self._serving = self._tasks.start(self._connection.serve())

    async def aclose(self) -> None:
        self.engine.interrupt()
        self._connection.end_input()
        await self._serving
        await self.engine.idle()
        await self.engine.aclose()

    def set_full(self, full: bool) -> None:
        self._connection.outbox.set_full(full)

    def _submit(self, request: PendingCommand) -> None:
        self._unanswered[request.command["id"]] = request
        self._connection.receive(parse_command(request.line))

    def _receive(self, lines: bytes) -> None:
        for line in lines.splitlines(keepends=True):
            self._take(line)
