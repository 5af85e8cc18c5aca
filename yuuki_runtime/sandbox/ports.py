"""Ports both ways: a command's servers appear on the machine's loopback, and granted services on the commands'.

A port that was not granted is left free inside, so that a test suite can bind one that the user uses too.
"""

import asyncio
import errno
import logging
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine
from contextlib import asynccontextmanager, suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import anyio
from anyio import to_thread
from anyio.abc import SocketStream

from yuuki_runtime.language import N_
from yuuki_runtime.sandbox import listeners
from yuuki_runtime.sandbox.listeners import FAMILIES, TcpListener
from yuuki_runtime.sandbox.network import SandboxNetwork, listening
from yuuki_runtime.sandbox.proxy import Connect, belongs_to
from yuuki_runtime.system.addresses import tunnel_url
from yuuki_runtime.system.own_ports import DEFAULT_PORT, own_ports
from yuuki_runtime.system.processes import Child
from yuuki_runtime.system.routes import NotConnectedError
from yuuki_runtime.system.tasks import Tasks
from yuuki_runtime.system.tunnels import BROKEN, splice

# The kernel has no event for a new listener. So it is asked while a command runs, less often as that grows old.
FIRST_LOOK_SECONDS = 0.05
LAST_LOOK_SECONDS = 0.5
MAX_PUBLISHED = 64
MAX_NOTES = 10
# For what a command has sent just before its end.
DRAIN_SECONDS = 0.5
_NO_IPV6 = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)


class PortAccess(NamedTuple):
    """What one command's ports need from its call."""

    connect: Connect
    # Of these ports of the machine, those that it may reach unasked, each with the name under which it may.
    granted: Callable[[Collection[int]], Awaitable[dict[int, str]]]
    # Adds a sentence to a job's output, or to a command's result.
    tell: Callable[[str], object]
    # Tells the user at once.
    announce: Callable[[str], object]


@dataclass(eq=False)
class PortUser:
    """A running command. Whoever starts it sets `child`."""

    access: PortAccess | None
    is_job: bool
    child: Child | None = None
    # For `Layout.closed_ports`.
    closed: frozenset[int] | None = None
    # The machine's ports when `services` were last chosen from them.
    judged: set[int] = field(default_factory=set)
    services: dict[int, str] = field(default_factory=dict)
    served: set[int] = field(default_factory=set)
    refused: set[int] = field(default_factory=set)
    connections: Tasks = field(default_factory=Tasks)
    _told: set[str] = field(default_factory=set)
    # Undo learns through it that the command has connected.
    _context: Context = field(default_factory=copy_context)

    async def pids(self) -> list[int]:
        return await self.child.tree() if self.child else []

    def tell(self, note: str, *, at_once: bool = False) -> None:
        if self.access and note not in self._told and len(self._told) < MAX_NOTES:
            self._told.add(note)
            (self.access.announce if at_once and not self.is_job else self.access.tell)(note)

    def lead_to_service(self, port: int, client: socket.socket) -> None:
        async def lead() -> None:
            with suppress(*BROKEN, ValueError, NotConnectedError):
                if self.access and (host := self.services.get(port)):
                    service = await self.access.connect(host, port, tunnel_url(host, port))
                    async with service, await _stream(client) as stream:
                        await splice(stream, service)

        _own(self.connections, client, lead(), self._context.copy())


class _Entrance:
    """One port, on IPv4 and IPv6."""

    def __init__(self, sockets: list[socket.socket], accepted: Callable[[socket.socket], None]) -> None:
        self.port: int = sockets[0].getsockname()[1]
        self.sockets, self._accepted = sockets, accepted
        for each in sockets:
            asyncio.get_running_loop().add_reader(each, self._accept, each)

    def accept_waiting(self) -> None:
        for each in list(self.sockets):
            self._accept(each)

    def close(self) -> None:
        while self.sockets:
            asyncio.get_running_loop().remove_reader(each := self.sockets.pop())
            each.close()

    def _accept(self, listener: socket.socket) -> None:
        try:
            while True:
                self._accepted(listener.accept()[0])
        except (BlockingIOError, ConnectionError):
            pass
        except OSError:
            # Such as too many open files, which would call this without end. The next look opens the port again.
            self.close()


async def _open_port(
    listen: Callable[[int, socket.AddressFamily], Awaitable[socket.socket]], port: int
) -> list[socket.socket]:
    """On both families or on neither, or `localhost` would lead to two different servers."""
    first = await listen(port, FAMILIES[0])
    try:
        return [first, await listen(first.getsockname()[1], FAMILIES[1])]
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in _NO_IPV6:
            return [first]
        first.close()
        raise


async def _listen_on_machine(port: int, family: socket.AddressFamily) -> socket.socket:
    return listening(socket.socket(family), port)


def _own(tasks: Tasks, client: socket.socket, work: Coroutine[Any, Any, None], context: Context | None = None) -> None:
    tasks.spawn(work, context=context).add_done_callback(lambda _: client.close())


class Ports:
    """One session's. It does nothing while no command runs."""

    def __init__(self, network: SandboxNetwork, data_folder: str) -> None:
        self._network, self._data_folder = network, data_folder
        self._users: list[PortUser] = []
        # Both by the port inside.
        self._published: dict[int, _Entrance] = {}
        self._services: dict[int, _Entrance] = {}
        self._visitors = Tasks()
        self._watch = Tasks()
        self._looking = anyio.Lock(fast_acquire=True)

    @asynccontextmanager
    async def using(self, access: PortAccess | None, *, is_job: bool, needed: bool) -> AsyncIterator[PortUser]:
        """Goes around one command. Without `access`, nothing leads in or out. Unless `needed`, this does nothing."""
        user = PortUser(access, is_job)
        private = needed and bool(await self._network.namespaces())
        if not needed or (private and not access):
            yield user
            return
        try:
            if private:
                await self._network.observe()
                await self._look(user)
                self._watch.cancel()
                self._watch.spawn(self._keep_looking())
            else:
                user.closed = await self._closed_to(user)
                self._users.append(user)
            yield user
        finally:
            with anyio.CancelScope(shield=True):
                await self._leave(user, private)

    async def _leave(self, user: PortUser, private: bool) -> None:
        try:
            if private:
                for entrance in list(self._services.values()):
                    entrance.accept_waiting()
                with anyio.move_on_after(DRAIN_SECONDS):
                    await user.connections.wait()
                await self._look()
                self._tell_refusals(user)
        finally:
            with suppress(ValueError):
                self._users.remove(user)
            self._close_services()
            if not self._users:
                self._watch.cancel()
                self._unpublish(set(self._published))
                self._visitors.cancel()
            user.services = {}
            await user.connections.aclose()

    async def aclose(self) -> None:
        await self._watch.aclose()
        await self._visitors.aclose()

    async def _keep_looking(self) -> None:
        began = anyio.current_time()
        while True:
            await anyio.sleep(min(max(FIRST_LOOK_SECONDS, (anyio.current_time() - began) / 50), LAST_LOOK_SECONDS))
            await self._look()

    async def _look(self, newcomer: PortUser | None = None) -> None:
        async with self._looking:
            # What was refused before a command came is none of its business.
            refused, earlier = self._network.refused_ports(), list(self._users)
            self._users += [newcomer] if newcomer else []
            try:
                servers = self._network.servers()
                await self._publish(servers)
                outside = listeners.linux_local_ports() - {entrance.port for entrance in self._published.values()}
                await self._open_services(outside, refused, taken={server.port for server in servers})
            except OSError as error:
                logging.warning("A sandbox's ports were not updated: %r", error)
                return
            for user in earlier:
                user.served |= {server.port for server in servers}
            # With jobs running, the latest command is the likeliest to have tried.
            for user in earlier[-1:]:
                user.refused |= refused & outside
                if user.is_job:
                    self._tell_refusals(user)

    def _tell_refusals(self, user: PortUser) -> None:
        # A command that waits for its own server is refused too, until that listens.
        for port in sorted(user.refused - user.served - user.services.keys()):
            user.tell(self._how_to_reach(port))

    # Outward.

    async def _publish(self, servers: list[TcpListener]) -> None:
        ports = {server.port for server in servers}
        self._unpublish({port for port, each in self._published.items() if port not in ports or not each.sockets})
        for port in sorted(ports - self._published.keys())[: MAX_PUBLISHED - len(self._published)]:
            if user := await self._owner({server.inode for server in servers if server.port == port}):
                # A browser would hand the daemon's token to whatever answers on its port.
                sockets = await self._free_port(0 if port == DEFAULT_PORT else port)
                entrance = self._published[port] = _Entrance(sockets, partial(self._visit, port))
                if entrance.port != port:
                    user.tell(
                        N_(
                            "Port {port} is not free on this machine, so the user reaches this server at"
                            " http://localhost:{other}. For sandboxed commands it stays on port {port}."
                        ).format(port=port, other=entrance.port),
                        at_once=True,
                    )
                elif user.is_job:
                    user.tell(f"The user can reach this server at http://localhost:{port}.")

    async def _free_port(self, wanted: int) -> list[socket.socket]:
        for port in wanted, 0, 0:
            with suppress(OSError):
                return await _open_port(_listen_on_machine, port)
        return await _open_port(_listen_on_machine, 0)

    def _unpublish(self, ports: set[int]) -> None:
        for port in ports:
            self._published.pop(port).close()

    async def _owner(self, inodes: set[int]) -> PortUser | None:
        for user in self._users[:-1]:
            if inodes & await to_thread.run_sync(listeners.linux_socket_inodes, await user.pids()):
                return user
        return self._users[-1] if self._users else None

    def _visit(self, port: int, client: socket.socket) -> None:
        _own(self._visitors, client, self._lead_to_server(port, client))

    async def _lead_to_server(self, port: int, client: socket.socket) -> None:
        with suppress(*BROKEN, ValueError):
            if servers := [server for server in self._network.servers() if server.port == port]:
                server = min(servers, key=lambda server: server.family != client.family)
                with await self._network.open_socket(server.family) as inner:
                    await asyncio.get_running_loop().sock_connect(inner, (server.address, port))
                    async with await _stream(client) as one, await _stream(inner) as other:
                        await splice(one, other)

    # Inward.

    async def _open_services(self, outside: set[int], refused: set[int], taken: set[int]) -> None:
        for user in list(self._users):
            # A refusal may be of a port that has been granted since.
            if user.access and (outside - user.judged or refused & outside):
                user.services = await user.access.granted(outside)
                user.judged = outside
        self._close_services(outside)
        for port in {port for user in self._users for port in user.services} & outside - self._services.keys() - taken:
            sockets = await _open_port(self._network.listen, port)
            self._services[port] = _Entrance(sockets, partial(self._use_service, port))
        # A command may have ended meanwhile.
        self._close_services(outside)

    def _close_services(self, outside: Collection[int] | None = None) -> None:
        for port, entrance in list(self._services.items()):
            wanted = any(port in user.services for user in self._users) and (outside is None or port in outside)
            if not (wanted and entrance.sockets):
                self._services.pop(port).close()

    def _use_service(self, port: int, client: socket.socket) -> None:
        if len(self._users) == 1:
            self._users[0].lead_to_service(port, client)
        else:
            _own(self._visitors, client, self._find_user(port, client))

    async def _find_user(self, port: int, client: socket.socket) -> None:
        """What one command was granted is not for a job that runs beside it."""
        with suppress(OSError):
            for user in self._users[::-1]:
                if await to_thread.run_sync(belongs_to, client, await user.pids(), abandon_on_cancel=True):
                    user.lead_to_service(port, client.dup())
                    return
            # The program has sent what it had, and is gone.
            if self._users and all(port in user.services for user in self._users):
                self._users[-1].lead_to_service(port, client.dup())

    # Where commands share the machine's loopback.

    async def _closed_to(self, user: PortUser) -> frozenset[int] | None:
        def others(pids: list[int]) -> set[int]:
            return listeners.mac_listening_ports() - listeners.mac_ports_of(pids)

        try:
            pids = [pid for each in list(self._users) for pid in await each.pids()]
            outside = await to_thread.run_sync(others, pids, abandon_on_cancel=True)
        except OSError as error:
            user.tell(f"All of localhost is closed to this command, since its open ports are not known: {error}.")
            return None
        granted = await user.access.granted(outside) if user.access else {}
        return frozenset({*outside - granted.keys(), *own_ports(self._data_folder), DEFAULT_PORT})

    def named_in(self, text: str, closed: Collection[int]) -> list[str]:
        """Seatbelt does not say what it refused, so a command that failed is told of the closed ports that it names."""
        return [self._how_to_reach(port) for port in _named(text, closed)]

    def _how_to_reach(self, port: int) -> str:
        if port in own_ports(self._data_folder):
            return f"localhost:{port} is Yuuki's own, which no command may reach."
        return (
            f"A program outside the sandbox listens on localhost:{port}, which is closed to this command. If the task "
            f'needs it, run the command with access={{"hosts": ["localhost:{port}"]}}. '
            f"The rule `fetch private:localhost:{port}` keeps it open."
        )


def shut_off(text: str) -> list[str]:
    """For a command that failed on Linux with no network, of the machine's open ports that it names."""
    with suppress(OSError):
        return [
            f"A program outside the sandbox listens on localhost:{port}, but the settings allow commands no network."
            for port in _named(text, listeners.linux_local_ports())
        ]
    return []


def _named(text: str, ports: Collection[int]) -> list[int]:
    named = {int(number) for number in re.findall(r"(?:[:=/]|-p ?|port )(\d{2,5})(?!\d)", text)}
    return sorted(named.intersection(ports))[:MAX_NOTES]


async def _stream(connected: socket.socket) -> SocketStream:
    """Raises `ValueError` if the other side has already reset it."""
    return await SocketStream.from_socket(connected.dup())
