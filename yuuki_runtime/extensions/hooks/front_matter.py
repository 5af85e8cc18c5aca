"""The hooks in the front matter of a skill, a command or a sub-agent. A project's need trust, like its other hooks.

Everything here blocks.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import get_args

from yuuki_runtime.config.files import UnusableError
from yuuki_runtime.extensions.definition_files import DefinitionReader
from yuuki_runtime.extensions.definitions import Definitions, Hook, Plugin, Scope
from yuuki_runtime.extensions.findings import Finding
from yuuki_runtime.extensions.prompt_files import DEPTH, Kind, folders_of, read_document
from yuuki_runtime.extensions.trust import guards, ledger
from yuuki_runtime.extensions.trust.check import Candidate, Examined, examine, still_trusted, waiting_notice
from yuuki_runtime.language import N_
from yuuki_runtime.system.places import Places, within
from yuuki_runtime.system.repository import from_repository_root

# YAML's aliases can repeat a list many times over.
MAX_VALUES = 2000


def hooks_of(path: str, scope: Scope, places: Places, plugins: Sequence[Plugin]) -> Definitions:
    """With a stand-in for each guard that cannot run."""
    reader = DefinitionReader()
    hooks = _read(path, plugins, reader)
    if not _is_users(path, scope, places):
        found = _examined(hooks, scope, reader)
        hooks, accepted = [], ledger.accepted(scope.home, scope.project)
        for candidate, _, digest in found:
            hook = candidate.brings.hooks[0]
            # One that was accepted and has changed since is then treated as in any other file.
            if ledger.entry_of(digest) in map(ledger.entry_of, accepted):
                hooks.append(hook._replace(of_project=True, still_trusted=partial(still_trusted, candidate, scope)))
            elif hook.event == "PreToolUse":
                hooks.append(hook._replace(out_of_order=guards.not_accepted(scope)))
        if waiting := [candidate.label for candidate, _, digest in found if digest not in accepted]:
            reader.note(waiting_notice(waiting, scope))
    hooks += (hook for hook in guards.for_user(reader.gaps, scope) if hook.event == "PreToolUse")
    return Definitions(hooks=[*hooks, *reader.stand_ins], problems=reader.problems)


def to_accept(scope: Scope, places: Places, plugins: Sequence[Plugin], reader: DefinitionReader) -> list[Examined]:
    files = (path for path in _files_with_hooks(scope, places, plugins) if not _is_users(path, scope, places))
    found = (each for path in files for each in _examined(_read(path, plugins, reader), scope, reader))
    return [*{each.digest: each for each in found}.values()]


def findings(scope: Scope, places: Places, plugins: Sequence[Plugin]) -> Iterator[Finding]:
    for path in _files_with_hooks(scope, places, plugins):
        if problems := hooks_of(path, scope, places, plugins).problems:
            yield Finding(path, "hooks", "partly", list(problems))


def _files_with_hooks(scope: Scope, places: Places, plugins: Sequence[Plugin]) -> Iterator[str]:
    for kind in get_args(Kind):
        for location in folders_of(kind, scope.home, places, plugins):
            for path in location.walk(DEPTH, lambda problem: None, lambda names: False):
                with suppress(UnusableError):
                    is_one = path.lower().endswith("/skill.md" if kind == "skill" else ".md")
                    if is_one and read_document(location.resolve(path)).stated.get("hooks"):
                        yield path


def _read(path: str, plugins: Sequence[Plugin], reader: DefinitionReader) -> list[Hook]:
    root = next((plugin.root for plugin in plugins if within(path, plugin.root)), None)
    try:
        table = read_document(os.path.realpath(path)).stated.get("hooks") or {}
        if any(True for _ in islice(_values(table), MAX_VALUES, None)):
            raise UnusableError(N_("defines too many hooks"))
    except UnusableError as error:
        reader.unusable(path, error)
        return []
    return [*reader.hooks(table, path, root)]


def _values(value: object) -> Iterator[object]:
    yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _values(inner)


def _is_users(path: str, scope: Scope, places: Places) -> bool:
    """What lies in the workspace, the model may have written."""
    own = [x.folder for kind in get_args(Kind) for x in folders_of(kind, scope.home, places, ()) if x.boundary == "/"]
    is_listed = any(within(path, folder) for folder in (*own, scope.user_plugins))
    return is_listed and not any(within(os.path.realpath(path), x) for x in (scope.workspace, scope.project))


def _examined(hooks: Sequence[Hook], scope: Scope, reader: DefinitionReader) -> list[Examined]:
    found = []
    for hook in hooks:
        # It has the same name in a worktree as in its project.
        is_here = within(hook.file, from_repository_root(scope.workspace)[0])
        file = os.path.relpath(hook.file, scope.workspace if is_here else scope.project)
        candidate = Candidate("hook", f"{hook.event} {hook.matcher}".strip(), file, Definitions(hooks=[hook]))
        try:
            found.append(examine(candidate, scope))
        except OSError as error:
            reader.unusable(hook.file, UnusableError(N_("cannot be read: {reason}").format(reason=error.strerror)))
    return found
