"""`yuuki mcp`: adds, imports, lists, removes and signs in to MCP servers."""

import os
import re
import sys
import termios
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from typing import Any

from yuuki_runtime.cli.arguments import CommandParser
from yuuki_runtime.cli.browser import open_browser
from yuuki_runtime.cli.process import run_async
from yuuki_runtime.cli.wording import aligned, is_yes
from yuuki_runtime.client.embedded import EmbeddedClient
from yuuki_runtime.config.credentials import CredentialError, credentials_of
from yuuki_runtime.config.editing import save_settings
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.settings import SettingsError
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.settings import settings_of_user
from yuuki_runtime.extensions.definitions import ServerDefinition, scope_of
from yuuki_runtime.extensions.mcp.config import ServerError, as_written, parse, secrets_in, tokens_name
from yuuki_runtime.extensions.mcp.importing import AGENTS, FoundServer, changes_for, plan_import
from yuuki_runtime.extensions.mcp.project_file import save_server, saved_server
from yuuki_runtime.extensions.server_files import PROJECTS, split_by_project
from yuuki_runtime.extensions.trust.check import definitions_in
from yuuki_runtime.language import N_, _, message_of, ngettext, translated
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.values import in_words
from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.system.text import inert

USAGE = """yuuki mcp add NAME [--env NAME=VALUE] -- COMMAND [ARGUMENT ...]
       yuuki mcp add NAME URL [--header 'NAME: VALUE'] [--transport http|sse]
       yuuki mcp import [--from claude|codex|cursor] [--dry-run] [--yes]
       yuuki mcp list [--json] | remove NAME | login NAME [--no-browser] | logout NAME"""


def make_parser() -> ArgumentParser:
    parser = CommandParser("yuuki mcp", USAGE, _("Manage the MCP servers in your settings."))
    actions = parser.add_subparsers(dest="action", prog="yuuki mcp", required=True)
    _with_server_flags(actions.add_parser("add", help=_("save a server, for you or for this project")))
    actions.add_parser("list", help=_("start the servers and show their status")).add_argument(
        "--json", action="store_true"
    )
    remove = actions.add_parser("remove", help=_("remove a server"))
    remove.add_argument("name")
    _add_scope(remove)
    bring = actions.add_parser("import", help=_("copy your servers from Claude Code, Codex and Cursor"))
    bring.add_argument("--from", dest="agents", action="append", choices=AGENTS, help=_("only from this agent"))
    bring.add_argument("--dry-run", action="store_true", help=_("only show what would be imported"))
    bring.add_argument("-y", "--yes", action="store_true", help=_("import without asking"))
    login = actions.add_parser("login", help=_("sign in through the browser"))
    login.add_argument("name")
    login.add_argument("--no-browser", action="store_true", help=_("only print the address"))
    actions.add_parser("logout", help=_("forget a sign-in")).add_argument("name")
    return parser


def _with_server_flags(add: ArgumentParser) -> ArgumentParser:
    add.add_argument("name")
    add.add_argument("url", nargs="?")
    add.add_argument("-e", "--env", action="append", default=[], metavar="NAME=VALUE")
    add.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'")
    add.add_argument("-t", "--transport", choices=("stdio", "http", "sse"), help=_("the default follows from the rest"))
    add.add_argument(
        "--sse", dest="transport", action="store_const", const="sse", help=_("the server has only the old HTTP+SSE")
    )
    _add_scope(add)
    add.add_argument("--allow-secret", action="store_true", help=_("write even a secret into .mcp.json"))
    return add


def _add_scope(parser: ArgumentParser) -> None:
    about = _("user: yours, everywhere (the default); local: yours, in this folder; project: shared, in .mcp.json")
    parser.add_argument("-s", "--scope", choices=("user", "local", "project"), default="user", help=about)


def main(arguments: list[str]) -> int:
    arguments = [codec.well_formed(argument) for argument in arguments]
    split = arguments.index("--") if "--" in arguments else len(arguments)
    given = Namespace(action="add", command=arguments[split + 1 :])
    if arguments[:1] == ["add"]:
        # Flags may come between the name and the URL.
        options = _with_server_flags(CommandParser("yuuki mcp add")).parse_intermixed_args(arguments[1:split], given)
    else:
        options = make_parser().parse_args(arguments[:split] or ["list"], given)
    return run_async(partial(_act, options))


async def _act(options: Namespace, home: Home, cwd: str) -> int:
    actions = {"add": _add, "import": _import, "list": _list, "remove": _remove, "login": _login, "logout": _logout}
    try:
        await actions[options.action](options, home, cwd)
    except SettingsError as error:
        raise YuukiError("bad_settings", message_of(error)) from None
    except CredentialError as error:
        raise YuukiError("key_storage", message_of(error)) from None
    except ServerError as error:
        raise YuukiError("mcp", N_("The MCP server {name!r} {error}").format(name=options.name, error=error)) from None
    return 0


def _pairs(given: list[str], separator: str) -> dict[str, str] | None:
    if not all(item.find(separator) > 0 for item in given):
        raise YuukiError(
            "usage", _("Write each --env or --header as NAME{separator}VALUE.").format(separator=separator)
        )
    return {name.strip(): value.strip() for name, value in (item.split(separator, 1) for item in given)} or None


async def _add(options: Namespace, home: Home, cwd: str) -> None:
    if _saved(options, home, cwd) is not None:
        raise YuukiError("usage", _("There is already a server {name!r}. Remove it first.").format(name=options.name))
    definition: dict[str, Any]
    if options.command and not (options.url or options.header) and options.transport in (None, "stdio"):
        program, *rest = options.command
        if options.scope == "user" and os.sep in program and os.path.exists(program):
            # It will be started from other folders.
            program = os.path.abspath(program)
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
        raise YuukiError("usage", _("Give either a URL, with any --header, or a command after --, with any --env."))
    definition = {key: value for key, value in definition.items() if value is not None}
    if options.scope == "project":
        _add_to_project(options, definition, home, cwd)
        return
    _save(home, {options.name: {PROJECTS: {cwd: definition}} if options.scope == "local" else definition})
    print(
        inert(
            _("Added {name} to {settings_file}. Check it with: yuuki mcp list").format(
                name=options.name, settings_file=home.settings_file
            )
        )
    )


def _add_to_project(options: Namespace, definition: dict[str, Any], home: Home, cwd: str) -> None:
    file = scope_of(home, cwd).project_servers
    if (secrets := secrets_in(as_written(definition))) and not options.allow_secret:
        raise YuukiError(
            "usage",
            _(
                "Nothing was written: there seems to be a secret in {places}, and {file} is usually committed. Write"
                " '${{VARIABLE}}' in its place, in single quotes, or use --scope local, or pass --allow-secret."
            ).format(places=_(", ").join(secrets), file=file),
        )
    # Claude Code reads this file too, and takes a server without a type for a local program.
    save_server(home, file, options.name, {"type": "http" if options.url else "stdio"} | definition)
    text = _(
        "Added {name} to {file}. Whoever gets this file can read every value in it, so keep secrets in variables."
        " The server starts once you have run: yuuki trust"
    )
    print(inert(text.format(name=options.name, file=file)))


def _saved(options: Namespace, home: Home, cwd: str) -> Any:
    """The named server's definition in the chosen scope, or None."""
    if options.scope == "project":
        return saved_server(scope_of(home, cwd).project_servers, options.name)
    everywhere, by_project = split_by_project(settings_of_user(home).settings.mcp_servers.get(options.name))
    return by_project.get(cwd) if options.scope == "local" else everywhere


def _save(home: Home, servers: dict[str, Any]) -> None:
    save_settings(home, {"mcp_servers": servers}, lambda settings: None)


async def _remove(options: Namespace, home: Home, cwd: str) -> None:
    name, raw = options.name, _saved(options, home, cwd)
    file = scope_of(home, cwd).project_servers if options.scope == "project" else str(home.settings_file)
    everywhere, by_project = split_by_project(settings_of_user(home).settings.mcp_servers.get(name))
    if raw is None:
        text = _("{file} has no server {name!r} in the scope {scope}. Name another with --scope.")
        where = _(" It is set for these folders, with the scope local: {folders}").format(
            folders=_(", ").join(by_project)
        )
        raise YuukiError("not_found", text.format(file=file, name=name, scope=options.scope) + where * bool(by_project))
    if options.scope == "project":
        # A sign-in belongs to an address, so a repository's file could name one that the user still needs.
        save_server(home, file, name, None)
    else:
        with suppress(ServerError):
            if isinstance(raw, dict):
                await _forget(home, ServerDefinition(name, raw, "", cwd))
        change: Any
        if options.scope == "user":
            change = dict.fromkeys(raw) if by_project else None
        elif len(by_project) > 1:
            change = {PROJECTS: {cwd: None}}
        else:
            change = None if everywhere is None else {PROJECTS: None}
        _save(home, {name: change})
    print(inert(_("Removed {name}.").format(name=name)))


async def _import(options: Namespace, home: Home, cwd: str) -> None:
    def plan() -> tuple[list[FoundServer], list[str]]:
        return plan_import(options.agents or AGENTS, settings_of_user(home).settings.mcp_servers)

    entries, remarks = plan()
    lines = [line for entry in entries for line in _described(entry)]
    print(inert("\n".join([*lines, *map(translated, remarks)]) or _("No other agent has an MCP server.")), flush=True)
    if not (changes := changes_for(entries)) or options.dry_run:
        print(_("Nothing was changed."))
        return
    if not options.yes:
        if not os.isatty(0):
            raise YuukiError("usage", _("Nothing was changed. To import these, pass --yes."))
        termios.tcflush(0, termios.TCIFLUSH)
        print(inert(_("Import into {file}? [y/N] ").format(file=home.settings_file)), end="", flush=True)
        if not is_yes(os.read(0, 4096)):
            print(_("Nothing was changed."))
            return
        if changes_for(plan()[0]) != changes:
            raise YuukiError("usage", _("The files have changed meanwhile, so nothing was imported. Run it again."))
    # Not every secret can be recognised.
    with suppress(FileNotFoundError):
        home.settings_file.chmod(home.settings_file.stat().st_mode & 0o700)
    _save(home, changes)
    print(inert(_("Imported into {file}. Check them with: yuuki mcp list").format(file=home.settings_file)))


def _described(entry: FoundServer) -> list[str]:
    """With no value of the definition, since any of them may be a secret."""
    name = _("{name}, in {project}").format(name=entry.name, project=entry.project) if entry.project else entry.name
    if entry.skipped:
        text = _("Skip {name} (from {file}): it {why}")
        return [text.format(name=name, file=entry.file, why=translated(entry.skipped))]
    config, notes = as_written(entry.definition), []
    if config.disabled:
        notes.append(_("It stays disabled."))
    if config.enabled_tools is not None or config.disabled_tools:
        notes.append(_("Its tool filter stays in force."))
    if config.ignored:
        notes.append(_("These keys have no effect in Yuuki: {keys}.").format(keys=_(", ").join(config.ignored)))
    if entry.secrets:
        text = _("The secret in {places} is copied as plain text, into a file that only you can read.")
        notes.append(text.format(places=_(", ").join(entry.secrets)))
    return [_("Add {name} (from {file})").format(name=name, file=entry.file), *(f"  {note}" for note in notes)]


async def _list(options: Namespace, home: Home, cwd: str) -> None:
    async with EmbeddedClient(Engine(home), cwd) as client:
        result = await client.request("mcp.list")
    if options.json:
        sys.stdout.buffer.write(codec.encode_line(result))
        return
    servers, lines = result["servers"], []
    counted = [ngettext("{count:>4} tool ", "{count:>4} tools", x["tools"]).format(count=x["tools"]) for x in servers]
    rows = ([x["name"], in_words(x["status"]), tools, x["origin"]] for x, tools in zip(servers, counted, strict=True))
    for server, line in zip(servers, aligned(rows), strict=True):
        lines += [line, *(f"  {text}" for text in (server["problem"], *server["warnings"]) if text)]
    print(inert("\n".join(lines + result["problems"]) or _("There are no MCP servers. Add one with: yuuki mcp add")))


def _defined(name: str, home: Home, cwd: str) -> ServerDefinition:
    if found := next((server for server in definitions_in(home, cwd).servers if server.name == name), None):
        return found
    raise YuukiError(
        "not_found", _("There is no trusted MCP server {name!r} here. See: yuuki mcp list").format(name=name)
    )


async def _login(options: Namespace, home: Home, cwd: str) -> None:
    definition = _defined(options.name, home, cwd)
    from yuuki_runtime.extensions.mcp.server import ServerContext, log_in

    shown = False

    async def show(url: str) -> None:
        nonlocal shown
        shown = True
        print(_("To sign in, open {url}").format(url=url), flush=True)
        if not options.no_browser:
            open_browser(url)

    await log_in(definition, ServerContext(home, cwd, {}, Launcher(), settings_of_user(home).settings.mcp), show)
    print(
        inert(
            _("Signed in to {name}.").format(name=options.name)
            if shown
            else _("{name} works without a new sign-in.").format(name=options.name)
        )
    )


async def _logout(options: Namespace, home: Home, cwd: str) -> None:
    await _forget(home, _defined(options.name, home, cwd))
    print(inert(_("No sign-in is stored for {name} now.").format(name=options.name)))


async def _forget(home: Home, definition: ServerDefinition) -> None:
    await credentials_of(home).delete(tokens_name(parse(definition, {}).url))
