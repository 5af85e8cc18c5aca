"""What hosts give a session that is never stored: variables and servers, which may be secret, and tools."""

import zlib
from collections.abc import Container
from typing import Any

import msgspec

from yuuki_runtime.protocol.commands import ToolDeclaration

# For sessions that are not in use, and whose host has left.
KEPT_BYTES = 2 * 1024 * 1024
# About what an entry takes beside its data.
_ENTRY_BYTES = 200
FORGOTTEN = (
    "The variables, MCP servers and tools that a host gave this session were dropped, because that host left and many "
    "other sessions have had theirs since. The host can give them again with session.update."
)


class Given(msgspec.Struct, frozen=True, omit_defaults=True):
    env: dict[str, str] = {}
    mcp_servers: dict[str, dict[str, Any]] = {}
    tools: list[ToolDeclaration] = []


class Unstored:
    """A daemon outlives many thousands of sessions, so it keeps these compressed, and drops the longest unused."""

    def __init__(self, in_use: Container[str]) -> None:
        self._in_use = in_use
        # The last used come last.
        self._packed: dict[str, bytes] = {}
        self._givers: dict[str, object] = {}
        self._dropped: set[str] = set()

    def of(self, session_id: str) -> Given:
        if session_id not in self._packed:
            return Given()
        packed = self._packed[session_id] = self._packed.pop(session_id)
        return msgspec.json.decode(zlib.decompress(packed), type=Given)

    def give(self, session_id: str, host: object, **fields: Any) -> None:
        """A field that is None stays as it is."""
        if changes := {name: value for name, value in fields.items() if value is not None}:
            given = msgspec.structs.replace(self.of(session_id), **changes)
            self.remove(session_id)
            if given != Given():
                self._packed[session_id] = zlib.compress(msgspec.json.encode(given))
                self._givers[session_id] = host

    def remove(self, session_id: str) -> None:
        self._packed.pop(session_id, None)
        self._givers.pop(session_id, None)
        self._dropped.discard(session_id)

    def take_loss(self, session_id: str) -> bool:
        """True, once, if the session's were dropped."""
        dropped = session_id in self._dropped
        self._dropped.discard(session_id)
        return dropped

    def host_left(self, host: object) -> None:
        self._givers = {session_id: giver for session_id, giver in self._givers.items() if giver is not host}
        room = KEPT_BYTES
        for session_id in reversed(list(self._packed)):
            if session_id not in self._givers and session_id not in self._in_use:
                room -= len(self._packed[session_id]) + _ENTRY_BYTES
                if room < 0:
                    del self._packed[session_id]
                    self._dropped.add(session_id)
