"""The adapter's two ends: the runtime, which whoever starts it provides, and the editor."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from yuuki_runtime import __version__
from yuuki_runtime.system.tasks import Tasks

if TYPE_CHECKING:
    from acp.connection import Connection
    from acp.schema import ClientCapabilities

Json = dict[str, Any]

PROTOCOL_VERSION = 1
# The answer to `initialize`.
INITIALIZED = {
    "protocolVersion": PROTOCOL_VERSION,
    "agentInfo": {"name": "yuuki", "title": "Yuuki", "version": __version__},
    "agentCapabilities": {
        "loadSession": True,
        "promptCapabilities": {"image": True, "embeddedContext": True},
        "mcpCapabilities": {"http": True, "sse": True},
        "sessionCapabilities": {name: {} for name in ("list", "resume", "close", "delete", "title")},
    },
    "authMethods": [],
}


class EngineClient(Protocol):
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

    client: EngineClient
    shared: bool


class Editor:
    """What goes out is plain JSON, since building the SDK's models would cost more than all else for each delta."""

    def __init__(self, connection: "Connection") -> None:
        self.capabilities: ClientCapabilities | None = None
        # All work for this editor. The server cancels what is left of it when the editor has gone.
        self.tasks = Tasks()
        self._connection = connection

    @property
    def shows_notices(self) -> bool:
        return bool(self.capabilities and self.capabilities.session and self.capabilities.session.notices)

    @property
    def shows_forms(self) -> bool:
        return bool(self.capabilities and self.capabilities.elicitation and self.capabilities.elicitation.form)

    async def update(self, session_id: str, kind: str, /, **fields: Any) -> None:
        params = {"sessionId": session_id, "update": {"sessionUpdate": kind, **fields}}
        await self._connection.send_notification("session/update", params)

    async def ask(self, session_id: str, method: str, params: Json) -> Any:
        """Cancelling this withdraws the request."""
        return await self._connection.send_request(method, {"sessionId": session_id, **params})
