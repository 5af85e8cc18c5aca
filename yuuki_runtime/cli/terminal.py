import asyncio
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from importlib import import_module

from yuuki_runtime.cli.process import complain, run_async
from yuuki_runtime.cli.session_flags import add_choice_flags
from yuuki_runtime.client import Client
from yuuki_runtime.config.home import Home
from yuuki_runtime.protocol import codec

NO_TERMINAL = """The UI needs a terminal on stdin, stdout and stderr.
Without one, use: yuuki run "Explain this project." `yuuki --help` lists the other commands."""


def make_parser() -> ArgumentParser:
    usage = "yuuki [flags] [-- COMMAND...]"
    epilog = "After --, any command that speaks the protocol is the runtime: yuuki -- ssh mac-mini yuuki connect"
    parser = ArgumentParser("yuuki", usage, "Open the terminal UI.", epilog)
    parser.add_argument("--daemon", action="store_true", help="use the daemon, so that runs outlive the UI")
    add_choice_flags(parser, "the runtime's")
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args([codec.well_formed(argument) for argument in arguments[:split]])
    command = arguments[split + 1 :]
    if "--" in arguments and (options.daemon or not command):
        parser.error("give either --daemon, or -- and a command")
    # Textual draws on stderr.
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        complain(NO_TERMINAL)
        return 2
    return run_async(partial(_run, options, command))


async def _run(options: Namespace, command: list[str], home: Home, cwd: str) -> int:
    # Textual loads while the runtime starts. It takes the screen only afterwards, since ssh may ask for a password.
    loading = asyncio.create_task(asyncio.to_thread(import_module, "yuuki_runtime.terminal.app"))
    async with Client.connect(cwd=cwd) if options.daemon else Client.spawn(*command, cwd=cwd) as client:
        await loading
        from yuuki_runtime.terminal.app import Terminal
        from yuuki_runtime.terminal.desks import Choices, Desks

        desks = Desks(client)
        await desks.begin(Choices(options.workspace, options.model, options.mode), options.resume, options.latest)
        owned = not (options.daemon or command[-1:] == ["connect"])
        app = Terminal(desks, owns_runtime=owned, same_installation=not (options.daemon or command))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, app.exit, None, 128 + signal.SIGTERM)
        await app.run_async()
    if desks.current.session_id and not command:
        print(f"To go on: yuuki {'--daemon ' * options.daemon}--resume {desks.current.session_id}", file=sys.stderr)
    return app.return_code or 0
