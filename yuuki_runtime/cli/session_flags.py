"""The flags of `yuuki run` that mirror the options of `session.new` and `run.start`."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from functools import partial
from typing import Any, get_args

from yuuki_runtime.cli.arguments import add_path
from yuuki_runtime.language import _
from yuuki_runtime.protocol.values import Mode, ReasoningLevel

_DECISIONS = ("allow", "ask", "deny")
_BUDGET: dict[str, type[float]] = {"rounds": int, "tokens": int, "cost": float, "seconds": float}


def add_choice_flags(parser: ArgumentParser, default_folder: str) -> None:
    """Which session, and how it works. The terminal UI has these too."""
    parser.add_argument("--mode", choices=get_args(Mode), help=_("what runs without asking"))
    parser.add_argument("--model", metavar="PROVIDER/MODEL")
    parser.add_argument("--reasoning", choices=get_args(ReasoningLevel), help=_("how hard the model thinks"))
    add_path(
        parser.add_argument,
        "--workspace",
        "DIR",
        help=_("the folder to work in (default: {default_folder})").format(default_folder=default_folder),
    )
    session = parser.add_mutually_exclusive_group()
    session.add_argument("--resume", metavar="ID", help=_("go on with this session"))
    session.add_argument("--continue", dest="latest", action="store_true", help=_("go on with the workspace's latest"))


def _above_zero(kind: type[float], text: str) -> float:
    with suppress(ValueError):
        if 0 < (number := kind(text)) <= 1e9:
            return number
    raise ArgumentTypeError(_("give a whole number above 0") if kind is int else _("give a number above 0"))


def _schema(path: str) -> dict[str, Any]:
    import msgspec

    from yuuki_runtime.protocol import codec

    try:
        with open(path, encoding="utf-8-sig") as file:
            return codec.decode_object(file.read())
    except OSError as error:
        raise ArgumentTypeError(f"{path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ArgumentTypeError(
            _("{path} is not a JSON object in UTF-8: {error}").format(path=path, error=error)
        ) from None


def _rule(text: str) -> tuple[str, str]:
    from yuuki_runtime.protocol.commands import Patterns

    kind, _unused, pattern = text.partition(":")
    if kind not in Patterns.__struct_fields__ or not pattern:
        raise ArgumentTypeError(
            _("write KIND:PATTERN, where KIND is one of {kinds}").format(kinds=_(", ").join(Patterns.__struct_fields__))
        )
    return kind, pattern


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(_("write NAME=VALUE"))
    return name, value


def add_session_flags(parser: ArgumentParser) -> None:
    flags = parser.add_argument_group(_("for a new session"))
    flags.add_argument("--worktree", action="store_true", help=_("work in a git worktree and branch of its own"))
    flags.add_argument("--instructions", metavar="TEXT", help=_("add to the system prompt"))
    flags.add_argument("--tools", metavar="A,B", help=_("offer the model only these tools"))
    add_path(flags.add_argument, "--extra-dir", "DIR", action="append", help=_("count this folder as workspace too"))
    flags.add_argument(
        "--env", action="append", type=_variable, default=[], metavar="NAME=VALUE", help=_("for commands")
    )
    for decision in _DECISIONS:
        hint = _("a rule, like --{decision} 'command:npm test'").format(decision=decision)
        flags.add_argument(f"--{decision}", action="append", type=_rule, default=[], metavar="KIND:PATTERN", help=hint)


def add_prompt_flags(parser: ArgumentParser) -> None:
    add_path(parser.add_argument, "--attach", "FILE", action="append", default=[], help=_("an image or a text file"))
    add_path(parser.add_argument, "--output-schema", "FILE", type=_schema, help=_("print JSON that fits it, or fail"))
    flags = parser.add_argument_group(_("budget of this run"))
    for name, kind in _BUDGET.items():
        flags.add_argument(f"--max-{name}", type=partial(_above_zero, kind), metavar="USD" if name == "cost" else "N")


def prompt_options(options: Namespace) -> dict[str, Any]:
    budget = {name: limit for name in _BUDGET if (limit := getattr(options, f"max_{name}"))}
    attachments = [{"path": os.path.abspath(path), "name": path[-256:]} for path in options.attach]
    return {"attachments": attachments or None, "outputSchema": options.output_schema, "budget": budget or None}


def fixed_options(options: Namespace) -> dict[str, Any]:
    """The fields that only `session.new` takes, as far as they were given."""
    rules: dict[str, dict[str, list[str]]] = {}
    for decision in _DECISIONS:
        for kind, pattern in getattr(options, decision):
            rules.setdefault(decision, {}).setdefault(kind, []).append(pattern)
    tools = None if options.tools is None else options.tools.replace(",", " ").split()
    fields = {
        "instructions": options.instructions,
        "tools": tools,
        "rules": rules or None,
        "extraDirs": options.extra_dir,
        "worktree": options.worktree or None,
    }
    return {name: value for name, value in fields.items() if value is not None}
