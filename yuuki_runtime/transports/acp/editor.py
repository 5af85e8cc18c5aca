"""The other end: what it can show, and the ways to tell or ask it."""

from typing import Any

from acp.connection import Connection
from acp.schema import ClientCapabilities

from yuuki_runtime.transports.acp.runtime import Json


class Editor:
    """What goes out is plain JSON, since building the SDK's models would cost more than all else for each delta."""

    def __init__(self, connection: Connection) -> None:
        self.capabilities: ClientCapabilities | None = None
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
