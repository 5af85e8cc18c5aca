"""`yuuki models`: lists the providers, or one provider's models."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import partial

from yuuki_runtime.cli.arguments import CommandParser
from yuuki_runtime.cli.process import note, run_async
from yuuki_runtime.cli.wording import aligned
from yuuki_runtime.client.embedded import EmbeddedClient
from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.language import _
from yuuki_runtime.protocol import codec
from yuuki_runtime.system.text import one_line


def make_parser() -> ArgumentParser:
    parser = CommandParser("yuuki models", description=_("List the providers, or ask one for its models."))
    parser.add_argument("provider", nargs="?", metavar="PROVIDER")
    parser.add_argument("--json", action="store_true", help=_("print JSON"))
    return parser


def main(arguments: list[str]) -> int:
    return run_async(partial(_run, make_parser().parse_args([codec.well_formed(argument) for argument in arguments])))


async def _run(options: Namespace, home: Home, cwd: str) -> int:
    async with EmbeddedClient(Engine(home), cwd) as client:
        listing = await client.request("model.list", provider=options.provider)
    if options.json:
        sys.stdout.buffer.write(codec.encode_line(listing))
    elif options.provider is None:
        rows = [
            [one["name"], one["wire"], next(iter(one["keyVariables"]), None), one["defaultModel"], one["label"]]
            for one in listing["providers"]
        ]
        _print([[_("provider"), _("wire"), _("key"), _("default model"), ""], *rows])
    elif listing["models"]:
        _print(
            [
                f"{options.provider}/{one['id']}",
                (size := one["contextWindow"]) and _("{size:,} tokens").format(size=size),
                one["name"],
            ]
            for one in listing["models"]
        )
        if listing["more"]:
            note(_("The list is too long to show whole."))
    else:
        note(_("{provider} lists no models.").format(provider=options.provider))
    return 0


def _print(rows: Iterable[list[str | None]]) -> None:
    print("\n".join(aligned([one_line(cell or "", 300) for cell in row] for row in rows)))
