"""Child processes, each under a supervisor that ends its whole tree."""

import asyncio
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

import anyio

from yuuki_runtime.interpreter import OWN_LOADER
from yuuki_runtime.system import supervisor
from yuuki_runtime.system.arrivals import check_arrivals
from yuuki_runtime.system.stubs import Stub, Stubs

if TYPE_CHECKING:
    from yuuki_runtime.system.pseudo_terminal import PseudoTerminal
    from yuuki_runtime.system.tracing import TraceAnswer, TraceRequest

READ_BYTES = 256 * 1024


class SupervisorLostError(Exception):
    """The supervisor was killed, so nobody knows how its command ended."""


@dataclass(frozen=True, slots=True)
class ProcessExit:
    """`exit_code` is None if the command was stopped. `ended` counts the processes that did not end by themselves."""

    exit_code: int | None
    ended: int


@dataclass(slots=True)
class Observation:
    """Asks about the process whose last argument is `command`. The rest is filled in once its tree is gone."""

    command: str
    request: "TraceRequest | None"
    # Where the supervisor leaves its answer if the runtime is killed.
    report: str
    trace: "TraceAnswer | None" = None
    # In nanoseconds, by the supervisor, which goes on while the runtime is suspended.
    ended_at: int | None = None
    # Whether the sandbox's proxy led it to a server.
    connected: bool = False

    def take_report(self) -> None:
        """Fills it in from what the supervisor left, if that is there and whole."""
        with suppress(OSError, EOFError, ValueError), open(self.report, "rb") as file:
            os.unlink(self.report)
            *_, self.trace, self.ended_at = marshal.load(file)


# Undo sets this around a call, whose tool and sandbox then need know nothing of it.
OBSERVATION: ContextVar[Observation | None] = ContextVar("observation", default=None)

# A program with its environment and its input.
LastResort = tuple[list[str], dict[str, str], bytes]


class StartOptions(TypedDict, total=False):
    """Arguments of `Launcher.start`."""

    stdin: bool
    stdin_file: int
    stderr: int
    last_resort: LastResort
    terminal: "PseudoTerminal"


def _own_copy(descriptor: int | None) -> int:
    return os.open(os.devnull, os.O_RDONLY) if descriptor is None else os.dup(descriptor)


class _Supervisor:
    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", supervisor.__file__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                # A command can read its parent's environment.
                env=OWN_LOADER,
                start_new_session=True,
            )
        self.socket.setblocking(False)

    def dismiss(self) -> None:
        self.socket.close()
        asyncio.get_running_loop().run_in_executor(None, self.process.wait)


class Child:
    """A running command. Read its output to the end, then `wait`."""

    def __init__(self, parent: _Supervisor, output: int, stdin: int | None, observation: Observation | None) -> None:
        self._observation = observation
        self._received = bytearray()
        self._link = parent.socket
        self._supervisor_pid = parent.process.pid
        self._output = output
        self._stdin = stdin
        self._loop = asyncio.get_running_loop()
        # Empty if the supervisor was lost.
        self._answer: tuple[int | None, int, int] | tuple[()] | None = None
        self._changed = asyncio.Event()
        os.set_blocking(output, False)
        self._loop.add_reader(self._link.fileno(), self._on_answer)

    async def read_all(self) -> bytes:
        output = bytearray()
        while data := await self.read():
            output += data
        return bytes(output)

    async def read(self) -> bytes:
        """The next output, or nothing once the whole tree is gone."""
        while True:
            if self._answer is None:
                self._loop.add_reader(self._output, self._changed.set)
                try:
                    await self._changed.wait()
                finally:
                    self._loop.remove_reader(self._output)
                    self._changed.clear()
            try:
                if data := os.read(self._output, READ_BYTES):
                    return data
                # A command may close its output long before it ends.
                await self._answered()
                return b""
            except BlockingIOError:
                # Something outside the tree may hold the pipe open for ever.
                if self._answer is not None:
                    return b""
            except OSError:
                # This is how a terminal that was hung up ends.
                await self._answered()
                return b""

    async def write(self, data: bytes) -> None:
        """Raises `BrokenPipeError` if the command has ended."""
        assert self._stdin is not None
        rest = memoryview(data)
        while rest:
            await anyio.wait_writable(self._stdin)
            rest = rest[os.write(self._stdin, rest) :]

    def end_input(self) -> None:
        """The command reads the end of its input. The descriptor stays open, since `Launcher.start` closes it."""
        assert self._stdin is not None
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self._stdin, inheritable=False)

    async def wait(self) -> ProcessExit:
        """Raises `OSError` if the command could not start."""
        await self._answered()
        if not self._answer:
            raise SupervisorLostError
        exit_code, ended, errno = self._answer
        if errno:
            raise OSError(errno, os.strerror(errno))
        return ProcessExit(exit_code, ended)

    async def stop(self) -> None:
        """End the whole tree and wait until it is gone, even under a cancel."""
        if self._answer is None:
            with suppress(OSError):
                self._link.send(supervisor.STOP)
                # A supervisor that something has suspended would never answer.
                os.kill(self._supervisor_pid, signal.SIGCONT)
            with anyio.CancelScope(shield=True):
                await self._answered()

    async def tree(self) -> list[int]:
        """The ids of its living processes."""
        found = await anyio.to_thread.run_sync(supervisor.supervised_by, self._supervisor_pid, set[int]())
        return [pid for pid, _ in found] if self._answer is None else []

    @asynccontextmanager
    async def suspended(self) -> AsyncIterator[None]:
        stopped: list[int] = []
        try:
            # One may have forked since the last look.
            while new := [pid for pid in await self.tree() if pid not in stopped]:
                stopped += new
                for pid in new:
                    supervisor.send_signal(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in reversed(stopped) if self._answer is None else ():
                supervisor.send_signal(pid, signal.SIGCONT)

    @property
    def has_ended(self) -> bool:
        """Its supervisor has said so, and is free for another command."""
        return bool(self._answer)

    def _on_answer(self) -> None:
        try:
            data = self._link.recv(READ_BYTES)
        except ConnectionError:
            data = b""
        self._received += data
        header = len(supervisor.STOP)
        if data and len(self._received) < header + int.from_bytes(self._received[:header]):
            return
        self._loop.remove_reader(self._link.fileno())
        if data:
            exit_code, ended, errno, trace, ended_at = marshal.loads(self._received[header:])
            if self._observation:
                self._observation.trace, self._observation.ended_at = trace, ended_at
            self._settle((exit_code, ended, errno))
        else:
            ending = self._loop.run_in_executor(None, supervisor.end_abandoned, self._supervisor_pid)
            ending.add_done_callback(lambda _: self._settle(()))

    def _settle(self, answer: tuple[int | None, int, int] | tuple[()]) -> None:
        self._answer = answer
        self._changed.set()

    async def _answered(self) -> None:
        while self._answer is None:
            self._changed.clear()
            await self._changed.wait()


class Launcher:
    """One supervisor per running command, so that an orphan always has a known origin. One is kept as a spare."""

    def __init__(self) -> None:
        self._spare: _Supervisor | None = None

    @asynccontextmanager
    async def start(
        self,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        *,
        stdin: bool = False,
        stdin_file: int | None = None,
        stderr: int | None = None,
        extra: int | None = None,
        stubs: Sequence[Stub] = (),
        awaited: Mapping[str, str] | None = None,
        last_resort: LastResort | None = None,
        terminal: "PseudoTerminal | None" = None,
        takes_terminal: bool = False,
    ) -> AsyncIterator[Child]:
        """Run `argv`, whose first item is a full path, in a process group of its own with no terminal.

        Its stdin is empty unless `stdin` asks for a pipe or `stdin_file` is a descriptor.
        Its stderr joins its output unless `stderr` is a
        descriptor. `extra` becomes its descriptor 3: a pipe with a system call filter that it will install, to which
        a trace adds its own. `stubs` exist while it runs. Leaving the block ends every descendant.
        If the runtime is killed first, the supervisor runs `last_resort` once they are all gone.
        A `terminal` is its input, its output and its controlling terminal, which it `takes` itself or is given.
        """
        observation = asked if (asked := OBSERVATION.get()) and argv[-1] == asked.command else None
        watching = (observation.request, observation.report) if observation else (None, "")
        command = list(argv), cwd, dict(env), list(stubs), dict(awaited or {})
        request = marshal.dumps((*command, bool(terminal) and not takes_terminal, last_resort, *watching))
        parent = self._take()
        output, output_end = (os.dup(terminal.controller), os.dup(terminal.device)) if terminal else os.pipe()
        input_end, writer = os.pipe() if stdin else (_own_copy(terminal.device if terminal else stdin_file), None)
        child = None
        try:
            try:
                descriptors = [input_end, output_end, output_end if stderr is None else stderr]
                descriptors += [] if extra is None else [extra]
                socket.send_fds(parent.socket, [len(request).to_bytes(len(supervisor.STOP))], descriptors)
                await asyncio.get_running_loop().sock_sendall(parent.socket, request)
            finally:
                os.close(input_end)
                os.close(output_end)
            if writer is not None:
                os.set_blocking(writer, False)
            child = Child(parent, output, writer, observation)
            try:
                yield child
            finally:
                await child.stop()
                if not child.has_ended:
                    Stubs(list(stubs)).release()
                    check_arrivals(awaited or {})
        finally:
            os.close(output)
            if writer is not None:
                os.close(writer)
            if child and child.has_ended and self._spare is None:
                self._spare = parent
            else:
                parent.dismiss()

    def replace_spare(self) -> None:
        """For when a child that stays has taken it. The next command then need not wait for a supervisor to start."""
        self._spare = self._take()

    def close(self) -> None:
        if self._spare:
            self._spare.dismiss()
            self._spare = None

    def _take(self) -> _Supervisor:
        spare, self._spare = self._spare, None
        return spare if spare and spare.process.poll() is None else _Supervisor()
