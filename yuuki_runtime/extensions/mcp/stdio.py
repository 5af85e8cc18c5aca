"""The stdio transport. Unlike the SDK's, its server runs under a supervisor, and so cannot outlive the runtime."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage

from yuuki_runtime.extensions.mcp.config import Config, ServerError
from yuuki_runtime.extensions.mcp.log import Log
from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.system.processes import READ_BYTES, Child, Launcher, SupervisorLostError

MAX_MESSAGE_BYTES = 32 * MIB


@asynccontextmanager
async def stdio_transport(
    config: Config, environment: Mapping[str, str], launcher: Launcher, log: Log, ended: Callable[[str], None]
) -> AsyncIterator[Any]:
    cwd, env = config.cwd, {**environment, **config.variables}
    if not os.path.isdir(cwd):
        raise ServerError(f"cannot start in {cwd}, which is not a folder.")
    command = os.path.expanduser(config.command)
    program = shutil.which(os.path.join(cwd, command) if os.sep in command else command, path=env.get("PATH"))
    if program is None:
        raise ServerError(f"cannot start: there is no program {config.command!r}.")
    received, reader = anyio.create_memory_object_stream[SessionMessage | Exception]()
    writer, unsent = anyio.create_memory_object_stream[SessionMessage]()
    with received, reader, writer, unsent, _pipe_to(log) as stderr:
        async with (
            launcher.start([os.path.abspath(program), *config.args], cwd, env, stdin=True, stderr=stderr) as child,
            anyio.create_task_group() as pumps,
        ):
            pumps.start_soon(_receive, child, received, log, ended)
            pumps.start_soon(_send, child, unsent)
            yield reader, writer
            pumps.cancel_scope.cancel()


@contextmanager
def _pipe_to(log: Log) -> Iterator[int]:
    loop, (ours, theirs) = asyncio.get_running_loop(), os.pipe()

    def drain() -> None:
        with suppress(BlockingIOError):
            log.write(os.read(ours, READ_BYTES))

    os.set_blocking(ours, False)
    loop.add_reader(ours, drain)
    try:
        yield theirs
    finally:
        loop.remove_reader(ours)
        drain()
        os.close(ours)
        os.close(theirs)


async def _receive(
    child: Child, received: MemoryObjectSendStream[SessionMessage | Exception], log: Log, ended: Callable[[str], None]
) -> None:
    unfinished = bytearray()
    with received, suppress(anyio.BrokenResourceError):
        while data := await child.read():
            *ends, rest = data.split(b"\n")
            for end in ends:
                line = bytes(unfinished + end)
                unfinished.clear()
                try:
                    message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                except ValueError:
                    log.write(line + b"\n")
                else:
                    await received.send(SessionMessage(message))
            unfinished += rest
            if len(unfinished) > MAX_MESSAGE_BYTES:
                ended(f"sent a message of more than {MAX_MESSAGE_BYTES // MIB} MiB.")
                return
        try:
            ended(f"exited with status {(await child.wait()).exit_code}.")
        except OSError as error:
            ended(f"cannot start: {error.strerror}.")
        except SupervisorLostError:
            ended("was killed.")


async def _send(child: Child, unsent: MemoryObjectReceiveStream[SessionMessage]) -> None:
    async for item in unsent:
        # The reader finds out why.
        with suppress(BrokenPipeError):
            await child.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
