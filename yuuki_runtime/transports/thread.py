"""The protocol on a socket pair, for one host on a thread. The engine needs the main thread, for its CPU limits."""

import asyncio
import os
import socket
from collections.abc import Callable

from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.system.pipes import PipeReader, PipeWriter
from yuuki_runtime.system.tasks import Tasks
from yuuki_runtime.transports.lines import CommandLines


async def serve_thread(engine: Engine, cwd: str, host: Callable[[socket.socket], int]) -> int:
    """Returns what `host` returns. The end of its input interrupts all work, and closes the engine."""
    ours, theirs = socket.socketpair()
    ended, tasks = asyncio.Event(), Tasks()
    # The loop has one watcher for each descriptor.
    writer = PipeWriter(os.dup(ours.fileno()), lambda full: connection.outbox.set_full(full), ended.set)
    connection: Connection = Connection(engine, cwd, writer.write, lambda full: None)
    lines = CommandLines(connection.receive)
    PipeReader(ours.fileno(), lambda data: lines.feed(data) if data else ended.set()).resume()
    serving = tasks.start(connection.serve())
    hosting = tasks.start(asyncio.to_thread(host, theirs))
    hosting.add_done_callback(lambda _: theirs.close())
    await ended.wait()
    engine.interrupt()
    connection.end_input()
    await serving
    await engine.idle()
    await connection.caught_up()
    await engine.aclose()
    await writer.drain()
    ours.shutdown(socket.SHUT_WR)
    return await hosting
