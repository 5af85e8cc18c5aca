"""`yuuki mcp`: adds, lists, removes and signs in to MCP servers."""

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from typing import Any

from yuuki_runtime.cli.browser import open_browser
from yuuki_runtime.cli.process import run_async
from yuuki_runtime.client.embedded import EmbeddedClient
from yuuki_runtime.config.credentials import CredentialError, credentials_of
from yuuki_runtime.config.editing import save_settings
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.settings import SettingsError
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.settings import settings_of_user
from yuuki_runtime.extensions.definitions import ServerDefinition
from yuuki_runtime.extensions.mcp.config import ServerError, parse, tokens_name
from yuuki_runtime.extensions.trust.check import definitions_in
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.system.text import inert

USAGE = """yuuki mcp add NAME [--env NAME=VALUE] -- COMMAND [ARGUMENT ...]
       yuuki mcp add NAME URL [--header 'NAME: VALUE'] [--transport http|sse]
       yuuki mcp list [--json] | remove NAME | login NAME [--no-browser] | logout NAME"""


def make_parser() -> ArgumentParser:
    parser = ArgumentParser("yuuki mcp", USAGE, "Manage the MCP servers in your settings.")
    actions = parser.add_subparsers(dest="action", prog="yuuki mcp", required=True)
    _with_server_flags(actions.add_parser("add", help="save a server in config.toml"))
    actions.add_parser("list", help="start the servers and show their status").add_argument(
        "--json", action="store_true"
    )
    actions.add_parser("remove", help="take a server out of config.toml").add_argument("name")
    login = actions.add_parser("login", help="sign in through the browser")
    login.add_argument("name")
    login.add_argument("--no-browser", action="store_true", help="only print the address")
    actions.add_parser("logout", help="forget a sign-in").add_argument("name")
    return parser


def _with_server_flags(add: ArgumentParser) -> ArgumentParser:
    add.add_argument("name")
    add.add_argument("url", nargs="?")
    add.add_argument("-e", "--env", action="append", default=[], metavar="NAME=VALUE")
    add.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'")
    add.add_argument("-t", "--transport", choices=("stdio", "http", "sse"), help="the default follows from the rest")
    add.add_argument(
        "--sse", dest="transport", action="store_const", const="sse", help="the server has only the old HTTP+SSE"
    )
    add.add_argument("-s", "--scope", choices=("user",), help="a project's servers go in its .mcp.json")
    return add


def main(arguments: list[str]) -> int:
    arguments = [codec.well_formed(argument) for argument in arguments]
    split = arguments.index("--") if "--" in arguments else len(arguments)
    given = Namespace(action="add", command=arguments[split + 1 :])
    if arguments[:1] == ["add"]:
        # Flags may come between the name and the URL.
        options = _with_server_flags(ArgumentParser("yuuki mcp add")).parse_intermixed_args(arguments[1:split], given)
    else:
        options = make_parser().parse_args(arguments[:split] or ["list"], given)
    return run_async(partial(_act, options))


async def _act(options: Namespace, home: Home, cwd: str) -> int:
    actions = {"add": _add, "list": _list, "remove": _remove, "login": _login, "logout": _logout}
    try:
        await actions[options.action](options, home, cwd)
    except SettingsError as error:
        raise YuukiError("bad_settings", str(error)) from None
    except CredentialError as error:
        raise YuukiError("key_storage", str(error)) from None
    except ServerError as error:
        raise YuukiError("mcp", f"The MCP server {options.name!r} {error}") from None
    return 0


def _pairs(given: list[str], separator: str) -> dict[str, str] | None:
    if not all(item.find(separator) > 0 for item in given):
        raise YuukiError("usage", f"Write each --env or --header as NAME{separator}VALUE.")
    return {name.strip(): value.strip() for name, value in (item.split(separator, 1) for item in given)} or None


async def _add(options: Namespace, home: Home, cwd: str) -> None:
    if options.name in settings_of_user(home).settings.mcp_servers:
        raise YuukiError("usage", f"There is already a server {options.name!r}. Remove it first.")
    definition: dict[str, Any]
    if options.command and not (options.url or options.header) and options.transport in (None, "stdio"):
        program, *rest = options.command
        # It will be started from other folders.
        program = os.path.abspath(program) if os.sep in program and os.path.exists(program) else program
        definition = {"command": program, "args": rest or None, "env": _pairs(options.env, "=")}
    elif re.match(r"https?://|\$\{", options.url or "") and not (
        options.command or options.env or options.transport == "stdio"
    ):
        definition = {
            "type": "sse" if options.transport == "sse" else None,
            "url": options.url,
            "headers": _pairs(options.header, ":"),
        }
    else:
        raise YuukiError("usage", "Give either a URL, with any --header, or a command after --, with any --env.")
    save_settings(home, {"mcp_servers": {options.name: definition}}, lambda settings: None)
    print(inert(f"Added {options.name} to {home.settings_file}. Check it with: yuuki mcp list"))


async def _remove(options: Namespace, home: Home, cwd: str) -> None:
    if (raw := settings_of_user(home).settings.mcp_servers.get(options.name)) is None:
        raise YuukiError("not_found", f"{home.settings_file} has no server {options.name!r}.")
    with suppress(ServerError):
        await _forget(home, ServerDefinition(options.name, raw, "", cwd))
    save_settings(home, {"mcp_servers": {options.name: None}}, lambda settings: None)
    print(inert(f"Removed {options.name}."))


async def _list(options: Namespace, home: Home, cwd: str) -> None:
    async with EmbeddedClient(Engine(home), cwd) as client:
        result = await client.request("mcp.list")
    if options.json:
        sys.stdout.buffer.write(codec.encode_line(result))
        return
    width = max((len(server["name"]) for server in result["servers"]), default=0) + 2
    lines = []
    for server in result["servers"]:
        lines.append(f"{server['name']:<{width}}{server['status']:<13}{server['tools']:>4} tools  {server['origin']}")
        lines += [f"  {text}" for text in (server["problem"], *server["warnings"]) if text]
    print(inert("\n".join(lines + result["problems"]) or "There are no MCP servers. Add one with: yuuki mcp add"))


def _defined(name: str, home: Home, cwd: str) -> ServerDefinition:
    if found := next((server for server in definitions_in(home, cwd).servers if server.name == name), None):
        return found
    raise YuukiError("not_found", f"There is no trusted MCP server {name!r} here. See: yuuki mcp list")


async def _login(options: Namespace, home: Home, cwd: str) -> None:
    definition = _defined(options.name, home, cwd)
    from yuuki_runtime.extensions.mcp.server import ServerContext, log_in

    shown = False

    async def show(url: str) -> None:
        nonlocal shown
        shown = True
        print(f"To sign in, open {url}", flush=True)
        if not options.no_browser:
            open_browser(url)

    await log_in(definition, ServerContext(home, cwd, {}, Launcher(), settings_of_user(home).settings.mcp), show)
    print(inert(f"Signed in to {options.name}." if shown else f"{options.name} works without a new sign-in."))


async def _logout(options: Namespace, home: Home, cwd: str) -> None:
    await _forget(home, _defined(options.name, home, cwd))
    print(inert(f"No sign-in is stored for {options.name} now."))


async def _forget(home: Home, definition: ServerDefinition) -> None:
    await credentials_of(home).delete(tokens_name(parse(definition, {}).url))
