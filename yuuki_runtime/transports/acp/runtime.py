"""What this package needs from whoever starts it."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, Protocol

Json = dict[str, Any]


class Client(Protocol):
    """A host's connection to the engine, in this process or in the daemon."""

    on_event: Callable[[Json, bytes], None]

    async def request(self, op: str, **fields: Any) -> Json:
        """Sends before it first waits, so that commands keep their order. A refusal is a `YuukiError`."""

    async def whole_field(self, record: Json, field: str) -> str: ...

    def pages(self, artifact_id: str, encoding: str | None = None) -> AsyncIterator[str]: ...

    def set_full(self, full: bool) -> None: ...


@dataclass(frozen=True)
class Runtime:
    """`shared` means that runs outlive the editor, and that other hosts may answer them."""

    client: Client
    shared: bool
