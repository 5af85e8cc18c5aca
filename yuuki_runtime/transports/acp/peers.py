"""The adapter's two ends: the runtime, which whoever starts it provides, and the editor."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from yuuki_runtime import __version__

if TYPE_CHECKING:
    from acp.connection import Connection

Json = dict[str, Any]


# The answer to `initialize`.
INITIALIZED = {
    "protocolVersion": 1,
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

    async def read_artifact(self, artifact_id: str) -> bytes: ...

    def set_full(self, full: bool) -> None: ...


class Editor:
    """`client` speaks for it to the runtime. If that is `shared`, runs outlive the editor, and others may answer them.

    What goes out is plain JSON, since building the SDK's models would cost more than all else for each delta.
    """

    def __init__(self, connection: "Connection", client: EngineClient, *, shared: bool) -> None:
        self._connection, self.client, self.shared = connection, client, shared
        self.shows_notices = self.shows_forms = False
        # Those that it is offered, as of the last session that it opened.
        self.models: list[str] = []

    async def update(self, session_id: str, kind: str, /, **fields: Any) -> None:
        params = {"sessionId": session_id, "update": {"sessionUpdate": kind, **fields}}
        await self._connection.send_notification("session/update", params)

    async def ask(self, session_id: str, method: str, params: Json) -> Any:
        """Cancelling this withdraws the request."""
        return await self._connection.send_request(method, {"sessionId": session_id, **params})
