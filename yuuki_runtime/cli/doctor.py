"""`yuuki doctor`: checks what Yuuki depends on. Only `--workday` and `--live` use the network."""

import os
import sys
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import Literal, NamedTuple

from yuuki_runtime.cli.arguments import CommandParser
from yuuki_runtime.cli.process import complain, run_async
from yuuki_runtime.cli.wording import padded
from yuuki_runtime.config.credentials import credentials_of, key_variable, trimmed
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.loading import PROJECT_FILE
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.engine.policy import places_of
from yuuki_runtime.engine.settings import settings_in
from yuuki_runtime.engine.survey import listed_file, survey
from yuuki_runtime.extensions.definitions import scope_of
from yuuki_runtime.extensions.findings import Finding
from yuuki_runtime.extensions.instructions import Instructions
from yuuki_runtime.extensions.languages.programs import installed
from yuuki_runtime.language import N_, _, translated
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import SessionOptions
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.values import in_words
from yuuki_runtime.providers.auth import refuse_unusable_key
from yuuki_runtime.providers.catalogue import default_model, key_names, key_origin, resolve
from yuuki_runtime.sandbox.sandbox import Sandboxes
from yuuki_runtime.store import queries
from yuuki_runtime.store.errors import StoreError
from yuuki_runtime.store.store import Store
from yuuki_runtime.system.environment import Environments
from yuuki_runtime.system.git import find_git
from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.system.text import inert

FILE_STATES = {
    "in_force": N_("in force"),
    "on_demand": N_("on demand"),
    "waiting": N_("awaiting trust"),
    "partly": N_("partly in force"),
    "left_out": N_("left out"),
}


class Check(NamedTuple):
    """A `warning` costs a feature. A `problem` stops Yuuki from working."""

    level: Literal["ok", "warning", "problem"]
    text: str


def make_parser() -> ArgumentParser:
    description = _("Check the settings, the store, the model's key, the sandbox, git and PATH, without the network.")
    description += " " + _("List each agent's files, and what of them is in force.")
    parser = CommandParser("yuuki doctor", description=description)
    workday = _("instead, install, build, test, serve and commit in the sandbox; this reaches package registries")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--workday", action="store_true", help=workday)
    live = _("instead, try streaming, tools, the cache, an image and a schema on your model; this costs about a cent")
    instead.add_argument("--live", action="store_true", help=live)
    instead.add_argument("--json", action="store_true", help=_("print the checks and the files as one JSON object"))
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().parse_args(arguments)
    examine = partial(_examine, as_json=options.json)
    return run_async(_workday if options.workday else _live if options.live else examine)


def _print(subject: str, level: str, text: str) -> None:
    text = inert(translated(text)).replace("\n", "\n" + " " * 19)
    print(padded(in_words(level), 9) + padded(in_words(subject), 10) + text, flush=True)


async def _live(home: Home, cwd: str) -> int:
    from yuuki_runtime.cli.live import examine_live

    levels = set()

    def report(subject: str, level: str, text: str) -> None:
        levels.add(level)
        _print(subject, level, text)

    settings = settings_in(home, cwd).settings
    report("model", *_model(home, settings))
    if "problem" not in levels:
        await examine_live(home, settings, report)
    return int("problem" in levels)


async def _workday(home: Home, cwd: str) -> int:
    from yuuki_runtime.cli.workday import examine_workday

    launcher = Launcher()
    if (sandbox := await _sandbox(home, launcher)).level != "ok":
        complain(N_("The workflows need a sandbox. {text}").format(text=sandbox.text))
        return 1
    keys = key_names(settings_in(home, cwd).settings)
    return await examine_workday(home, await Environments(launcher).for_command({}, keys, cwd))


async def _examine(home: Home, cwd: str, *, as_json: bool) -> int:
    checks: dict[str, Check] = {}
    launcher = Launcher()

    def report(subject: str, check: Check) -> None:
        checks[subject] = check
        if not as_json:
            _print(subject, *check)

    settings, check = _settings(home, cwd)
    report("settings", check)
    if settings:
        report("project", _project(home, cwd))
    report("store", await _store(home))
    report("model", _model(home, settings) if settings else Check("warning", _("Unknown until the settings are read.")))
    report("sandbox", await _sandbox(home, launcher))
    environments = Environments(launcher)
    env = await environments.for_command({}, key_names(settings or Settings()), cwd)
    report("git", _git(cwd, env))
    if settings:
        report("lsp", _language_servers(settings, env))
    guessed = environments.source.startswith("guessed")
    path = _("{path} ({why})").format(path=env.get("PATH", ""), why=translated(environments.source))
    report("PATH", Check("warning" if guessed else "ok", path))
    files = survey(scope_of(home, cwd))
    report("files", _files(files))
    if as_json:
        listed = [{"subject": subject, **check._asdict()} for subject, check in checks.items()]
        sys.stdout.buffer.write(codec.encode_line({"checks": listed, "files": [*map(listed_file, files)]}))
    else:
        _print_files(files, cwd)
    return int(any(check.level == "problem" for check in checks.values()))


def _files(files: Sequence[Finding]) -> Check:
    counts = Counter[str](file.state for file in files)
    text = _("; ").join(
        _("{count} {state}").format(count=counts[state], state=_(words))
        for state, words in FILE_STATES.items()
        if counts[state]
    )
    text = text or _("No settings file, AGENTS.md or skill was found. You need none.")
    return Check("ok" if counts.keys() <= {"in_force", "on_demand"} else "warning", text)


def _print_files(files: Sequence[Finding], cwd: str) -> None:
    """What is left out comes last, where it stays on the screen."""
    for file in sorted(files, key=lambda file: [*FILE_STATES].index(file.state)):
        path = inert(file.path.removeprefix(f"{cwd}/")).replace("\n", "\\n")
        print("  " + padded(_(FILE_STATES[file.state]), 17) + path)
        for line in (line for phrase in file.detail for line in inert(translated(phrase)).split("\n")):
            print(" " * 21 + line.replace(f"{cwd}/", ""))


def _settings(home: Home, cwd: str) -> tuple[Settings | None, Check]:
    try:
        effective = settings_in(home, cwd)
    except YuukiError as error:
        return None, Check("problem", error.message)
    text = _("{file}; mode {mode}") if home.settings_file.exists() else _("{file} (absent); mode {mode}")
    text = text.format(file=home.settings_file, mode=effective.mode(None))
    if not home.settings_file.exists() and (stray := home.config / "config.toml.txt").exists():
        return effective.settings, Check(
            "warning", _("{text}\nRename {name} to config.toml.").format(text=text, name=stray.name)
        )
    if effective.ignored:
        ignored = _("{project_file} can only tighten, so these have no effect: {ignored}").format(
            project_file=PROJECT_FILE, ignored=_(", ").join(effective.ignored)
        )
        return effective.settings, Check("warning", f"{text}\n{ignored}")
    return effective.settings, Check("ok", text)


def _project(home: Home, cwd: str) -> Check:
    """What would stop a run. The list of files has the rest."""
    try:
        Instructions(home, places_of(home, cwd, "", SessionOptions()), lambda path: False).at_start()
    except YuukiError as error:
        return Check("problem", error.message)
    return Check("ok", cwd)


async def _store(home: Home) -> Check:
    try:
        store = await Store.open(home.data)
        try:
            if (verdict := await store.database.run(queries.quick_check)) != "ok":
                raise StoreError("store_damaged", store.database.path, " ".join(verdict.split()))
        finally:
            await store.close()
    except YuukiError as error:
        return Check("problem", error.message)
    return Check("ok", str(store.database.path))


def _model(home: Home, settings: Settings) -> Check:
    try:
        model = settings.model or default_model(settings, home)[0]
        provider, _unused = resolve(model, settings, home.settings_file)
        if provider and (origin := key_origin(home, provider, provider.key_variables)):
            stored_for = credentials_of(home).stored_for(provider.name, provider.key_variables)
            variable = key_variable(provider.key_variables)
            # Reading a stored key could open the keyring's dialog.
            refuse_unusable_key(provider, stored_for, trimmed(os.environ[variable]) if variable else None)
            return Check("ok", N_("{model}; {origin}").format(model=model, origin=origin))
    except YuukiError as error:
        return Check("problem", error.message)
    if provider is None and not find_spec("mistralrs"):
        return Check(
            "problem", _("{model} needs the local extra. Install it, or choose another model.").format(model=model)
        )
    if provider and provider.auth == "chatgpt":
        from yuuki_runtime.providers.chatgpt.account import SECRET_NAME

        if credentials_of(home).has(SECRET_NAME):
            return Check("ok", _("{model}; `yuuki auth` shows the sign-in").format(model=model))
        return Check("problem", _("{model} needs a sign-in. Run `yuuki auth login`.").format(model=model))
    if provider is None or provider.api_key_env is None:
        return Check("ok", _("{model}; it needs no key").format(model=model))
    remedy = _("Set {api_key_env}, or run `yuuki key set {name}`.").format(
        api_key_env=provider.api_key_env, name=provider.name
    )
    return Check("problem", _("{name} needs an API key. {remedy}").format(remedy=remedy, name=model))


async def _sandbox(home: Home, launcher: Launcher) -> Check:
    sandboxes = Sandboxes(launcher, str(home.data))
    try:
        if await sandboxes.available():
            return Check("ok", N_("{report}; it passed the self-test").format(report=sandboxes.report))
    finally:
        await sandboxes.aclose()
    return Check(
        "warning",
        N_("None, so `auto` asks before commands, and they run with your rights.\n{report}").format(
            report=sandboxes.report
        ),
    )


def _git(cwd: str, env: dict[str, str]) -> Check:
    if git := find_git(cwd, env):
        return Check("ok", git)
    return Check("warning", _("Not found. Install it for the git tool, worktrees and undoing what commands change."))


def _language_servers(settings: Settings, env: dict[str, str]) -> Check:
    if not settings.lsp.enabled:
        return Check("ok", _("Language servers are switched off in the settings."))
    names = _(", ").join(program.name for program in installed(settings.lsp, env))
    names = names or _("none, so writes are checked for syntax only")
    return Check("ok", _("Language servers found: {names}").format(names=names))
