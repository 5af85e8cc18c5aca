"""The servers of a process. Sessions with the same definition, workspace and environment share one."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import anyio
import msgspec

from yuuki_runtime.extensions.definitions import Server as Definition
from yuuki_runtime.extensions.mcp.config import ServerError, parse
from yuuki_runtime.extensions.mcp.server import Ground, Server
from yuuki_runtime.extensions.mcp.source import HOST

CLOSING_SECONDS = 2
REMEMBERED_SERVERS = 64


class Pool:
    def __init__(self) -> None:
        self._servers: dict[bytes, Server] = {}
        self._users: dict[Server, set[str]] = {}
        self._ending: set[asyncio.Task[None]] = set()

    def take(
        self, user: str, definitions: Sequence[Definition], ground: Ground
    ) -> tuple[list[Server], list[tuple[Definition, ServerError]], list[Definition]]:
        """Returns the usable, the broken and the disabled. What `user` had and no longer names is let go."""
        taken, broken, disabled = [], [], []
        for stated in definitions:
            try:
                config = parse(stated, ground.environment)
            except ServerError as error:
                broken.append((stated, error))
                continue
            if config.disabled:
                disabled.append(stated)
                continue
            parts = stated.name, stated.file, config, ground.workspace, ground.environment
            key = msgspec.json.encode(parts, order="deterministic")
            # The last used come last.
            server = self._servers.pop(key, None) or Server(stated, config, ground)
            self._servers[key] = server
            server.restate(stated, ground)
            taken.append(server)
            self._users.setdefault(server, set()).add(user)
        for key, server in list(self._servers.items()):
            if server not in taken and self._is_unwanted(server, user, definitions, ground):
                self._retire(key)
        return taken, broken, disabled

    def release(self, user: str) -> None:
        for key, server in list(self._servers.items()):
            self._users[server].discard(user)
            if not self._users[server]:
                self._retire(key)

    def _is_unwanted(self, server: Server, user: str, definitions: Sequence[Definition], ground: Ground) -> bool:
        users = self._users[server]
        users.discard(user)
        from_files = server.stated.file != HOST and server.ground.workspace == ground.workspace
        same = (stated for stated in definitions if stated.name == server.name)
        removed = from_files and not any(x.file == HOST or x.config == server.stated.config for x in same)
        return removed or not users or (not server.tasks and len(self._servers) > REMEMBERED_SERVERS)

    def _retire(self, key: bytes) -> None:
        server = self._servers.pop(key)
        del self._users[server]
        server.retire()
        for task in server.tasks:
            self._ending.add(task)
            task.add_done_callback(self._ending.discard)

    async def aclose(self) -> None:
        for key, server in list(self._servers.items()):
            self._retire(key)
            server.stop()
        if self._ending:
            await asyncio.wait(self._ending, timeout=CLOSING_SECONDS)


async def wait_for(servers: Sequence[Server]) -> None:
    """They start together, and each is waited for only up to its own deadline."""
    for server in servers:
        with suppress(TimeoutError), anyio.fail_after(server.awaited_until - anyio.current_time()):
            if not server.settled.is_set():
                await server.settled.wait()
