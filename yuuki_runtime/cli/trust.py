"""`yuuki trust`: accepts what a project defines."""

import os
import sys
import termios
from argparse import ArgumentParser, Namespace
from functools import partial
from textwrap import indent

from yuuki_runtime.cli.arguments import CommandParser, add_path
from yuuki_runtime.cli.process import complain, run_async
from yuuki_runtime.cli.wording import is_yes
from yuuki_runtime.client.embedded import EmbeddedClient, Event
from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.language import N_, _
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.values import in_words
from yuuki_runtime.system.text import revealed

SHOWN_DIGITS = 16
NO_TERMINAL = N_(
    "Nothing was accepted, since there is no terminal to ask on. Accept one with `yuuki trust accept DIGEST`,"
    " or all of them with `yuuki trust --yes`."
)


def make_parser() -> ArgumentParser:
    parser = CommandParser(
        "yuuki trust",
        description=_(
            "Accept the MCP servers, hooks and plugins that a project defines. It asks about each on a"
            " terminal. Without one, it accepts only with --yes or by digest."
        ),
    )
    parser.add_argument("action", nargs="?", choices=("accept", "list", "revoke"), default="accept")
    parser.add_argument("digests", nargs="*", metavar="DIGEST", help=_("only these, as `list` shows them"))
    where = parser.add_mutually_exclusive_group()
    add_path(where.add_argument, "--workspace", "DIR", help=_("the project, if not the current folder"))
    where.add_argument("--session", metavar="ID", help=_("the project as this session's worktree has it"))
    parser.add_argument("-y", "--yes", action="store_true", help=_("accept all that is waiting, without asking"))
    parser.add_argument("--json", action="store_true", help=_("with list: print JSON"))
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args([codec.well_formed(argument) for argument in arguments])
    if options.json and options.action != "list":
        parser.error(_("--json goes with list"))
    if options.yes and options.action != "accept":
        parser.error(_("--yes goes with accept"))
    return run_async(partial(_run, options))


async def _run(options: Namespace, home: Home, cwd: str) -> int:
    async with EmbeddedClient(Engine(home), cwd) as client:
        request = partial(client.request, workspace=options.workspace, sessionId=options.session)
        if options.action == "revoke" and not options.digests:
            await request("trust.revoke")
            print(_("Nothing that this project defines is trusted now."))
            return 0
        listing = await request("trust.list")
        while listing["cursor"]:
            page = await request("trust.list", cursor=listing["cursor"])
            listing = page | {"definitions": listing["definitions"] + page["definitions"]}
        chosen = [_find(listing["definitions"], start) for start in options.digests] or listing["definitions"]
        if options.json:
            sys.stdout.buffer.write(codec.encode_line(listing | {"definitions": chosen}))
            return 0
        for problem in listing["problems"]:
            complain(_line(problem))
        if not chosen:
            print(
                _("{project} defines no MCP server, hook or plugin that can be used.").format(
                    project=_line(listing["project"])
                )
            )
        elif options.action == "list":
            print("\n".join(map(_described, chosen)), end="")
        elif options.action == "revoke":
            await request("trust.revoke", digests=[each["digest"] for each in chosen])
            print(_("Revoked {count}.").format(count=len(chosen)))
        elif waiting := [each for each in chosen if not each["trusted"]]:
            asks = not (options.yes or options.digests)
            # An answer counts only from someone who has seen the question, which goes to stderr.
            if asks and not (os.isatty(0) and os.isatty(2)):
                print("\n".join(map(_described, waiting)), end="", flush=True)
                raise YuukiError("usage", NO_TERMINAL)
            digests = [each["digest"] for each in waiting if _accepts(each, asks=asks)]
            await request("trust.accept", digests=digests)
            print(
                _("Accepted {count} of {total} in {project}.").format(
                    count=len(digests), project=_line(listing["project"]), total=len(waiting)
                )
            )
        else:
            print(_("Nothing is waiting to be accepted."))
    return 2 if listing["problems"] and not chosen and options.action == "accept" else 0


def _find(definitions: list[Event], start: str) -> Event:
    found = [each for each in definitions if len(start) >= SHOWN_DIGITS and each["digest"].startswith(start)]
    if len(found) != 1:
        raise YuukiError(
            "not_found", _("No definition here has the digest {start!r}. See: yuuki trust list").format(start=start)
        )
    return found[0]


def _accepts(definition: Event, *, asks: bool) -> bool:
    if not asks:
        print(_described(definition))
        return True
    question = _("It would run unasked, perhaps with your rights. Accept? [y/N] ")
    # What was typed or pasted before the question appeared is no answer to it.
    termios.tcflush(0, termios.TCIFLUSH)
    print(f"\n{_described(definition)}{question}", end="", file=sys.stderr, flush=True)
    return is_yes(os.read(0, 4096))


def _described(definition: Event) -> str:
    state = in_words("trusted" if definition["trusted"] else "waiting")
    title = f"{definition['digest'][:SHOWN_DIGITS]}  {state}  {in_words(definition['kind'])} {definition['name']}"
    lines = [_line(f"{title}  ({definition['file']})"), indent(revealed(definition["definition"]), "    ")]
    if files := definition["files"]:
        more = [_("and {count} more").format(count=rest)] if (rest := definition["fileCount"] - len(files)) else []
        lines.append(_line(_("    With the present contents of: {files}").format(files=_(", ").join(files + more))))
    return "\n".join(lines) + "\n"


def _line(text: str) -> str:
    return revealed(text).replace("\n", "\\n")
