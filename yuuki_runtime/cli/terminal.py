"""`yuuki` without a command: opens the terminal UI."""

import asyncio
import os
import shlex
import signal
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from importlib import import_module

from yuuki_runtime.cli import is_command_name
from yuuki_runtime.cli.arguments import CommandParser
from yuuki_runtime.cli.piped import ATTACHMENT_NAME, content_of, read_piped
from yuuki_runtime.cli.process import complain, run_async
from yuuki_runtime.cli.session_flags import add_choice_flags
from yuuki_runtime.client import Client
from yuuki_runtime.client.roaming import RoamingClient
from yuuki_runtime.config.home import Home
from yuuki_runtime.language import N_, _
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import Attachment

NO_TERMINAL = N_(
    'The UI needs a terminal on stdout and stderr.\nWithout one, use: yuuki run "Explain this'
    ' project." `yuuki --help` lists the other commands.'
)


def make_parser() -> ArgumentParser:
    usage = "yuuki [flags] [PROMPT] [-- COMMAND...]"
    epilog = _("After --, any command that speaks the protocol is the runtime: yuuki -- ssh mac-mini yuuki connect")
    parser = CommandParser("yuuki", usage, _("Open the terminal UI."), epilog)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--daemon", action="store_true", help=_("let runs outlive the UI, in the daemon"))
    where.add_argument("--no-daemon", action="store_true", help=_("work without the daemon, even if it is running"))
    add_choice_flags(parser, _("the runtime's"))
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    split = arguments.index("--") if "--" in arguments else len(arguments)
    # It is not in `make_parser`, where a shell's completion would take it for the place of the command.
    parser.add_argument(
        "prompt", nargs="?", default="", metavar="PROMPT", help=_("send this first, with stdin attached")
    )
    options = parser.parse_args([codec.well_formed(argument) for argument in arguments[:split]])
    command = arguments[split + 1 :]
    if "--" in arguments and (options.daemon or not command):
        parser.error(_("give either --daemon, or -- and a command"))
    if is_command_name(options.prompt):
        parser.error(
            _("{prompt!r} looks like a command, which goes first. A prompt needs more than one word").format(
                prompt=options.prompt
            )
        )
    # Textual draws on stderr.
    if not all(map(os.isatty, (1, 2))) or os.environ.get("TERM") == "dumb":
        complain(NO_TERMINAL)
        return 2
    piped = read_piped(wanted=False)
    if not os.isatty(0):
        # Textual reads keys from stdin.
        os.dup2(os.open(os.ttyname(2), os.O_RDONLY | os.O_NOCTTY), 0)
        os.set_inheritable(0, True)
    return run_async(partial(_run, options, command, piped))


def _client(options: Namespace, command: list[str], cwd: str) -> Client:
    if options.daemon:
        return Client.connect(cwd=cwd)
    if command or options.no_daemon:
        return Client.spawn(*command, cwd=cwd)
    return RoamingClient(cwd, dict(os.environ))


async def _run(options: Namespace, command: list[str], piped: bytes, home: Home, cwd: str) -> int:
    # As an attachment it is never taken for a `/command` or a `!command`.
    content = content_of(piped)
    data = content.encode() if isinstance(content, str) else content
    attachments = [Attachment(data=data, name=ATTACHMENT_NAME)] if data else []
    # Textual loads while the runtime starts. It takes the screen only afterwards, since ssh may ask for a password.
    loading = asyncio.get_running_loop().run_in_executor(None, import_module, "yuuki_runtime.terminal.app")
    async with _client(options, command, cwd) as client:
        await loading
        from yuuki_runtime.terminal.app import Terminal
        from yuuki_runtime.terminal.tabs import Choices, SessionTabs

        # What was meant for a runtime on another machine must not be sent to this one.
        tabs = SessionTabs(client, home.terminal_folder(shlex.join(command)))
        await tabs.begin(
            Choices(options.workspace, options.model, options.mode, options.reasoning), options.resume, options.latest
        )
        owned = not (options.daemon or command[-1:] == ["connect"])
        tabs.current.draft, tabs.current.attachments = options.prompt, attachments
        app = Terminal(tabs, owns_runtime=owned, same_installation=not (options.daemon or command))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, app.exit, None, 128 + signal.SIGTERM)
        await app.run_async()
    # A sub-agent's session takes no prompt.
    if (session_id := tabs.session.root_id if tabs.session else tabs.current.session_id) and not command:
        command_line = f"yuuki {'--daemon ' * options.daemon}--resume {session_id}"
        print(_("To go on: {command}").format(command=command_line), file=sys.stderr)
    return app.return_code or 0
