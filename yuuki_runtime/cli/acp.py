"""`yuuki acp`: serves an editor that speaks the Agent Client Protocol."""

import asyncio
from argparse import ArgumentParser
from contextlib import aclosing, suppress
from functools import partial

from yuuki_runtime.cli.arguments import CommandParser
from yuuki_runtime.cli.descriptors import claim_stdio
from yuuki_runtime.cli.process import complain, run_async
from yuuki_runtime.config.home import Home
from yuuki_runtime.language import _
from yuuki_runtime.transports.acp.server import AcpServer


def make_parser() -> ArgumentParser:
    parser = CommandParser("yuuki acp", description=_("Speak the Agent Client Protocol on stdin and stdout."))
    parser.add_argument("--daemon", action="store_true", help=_("work in the daemon, so that runs outlive the editor"))
    return parser


def main(arguments: list[str]) -> int:
    serve = _serve_from_daemon if make_parser().parse_args(arguments).daemon else _serve_alone
    return run_async(partial(serve, claim_stdio()))


async def _serve_alone(stdio: tuple[int, int], home: Home, cwd: str) -> int:
    from yuuki_runtime.client.embedded import EmbeddedClient
    from yuuki_runtime.engine.engine import Engine
    from yuuki_runtime.transports.stdio import STOP_SECONDS

    status = 1
    with suppress(TimeoutError):
        async with asyncio.timeout(None) as closing, EmbeddedClient(Engine(home), cwd) as client:
            status = await AcpServer(client, *stdio, shared=False).serve()
            closing.reschedule(asyncio.get_running_loop().time() + STOP_SECONDS)
    return status


async def _serve_from_daemon(stdio: tuple[int, int], home: Home, cwd: str) -> int:
    from yuuki_runtime.client.daemon import LOST, DaemonClient

    async with aclosing(await DaemonClient.connect(home, cwd, complain)) as client:
        server = AcpServer(client, *stdio, shared=True)
        client.listening.add_done_callback(lambda _: server.stop(1, LOST))
        status = await server.serve()
        if client.listening.done():
            client.listening.result()
            raise LOST
    return status
