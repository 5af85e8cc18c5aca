"""Finds every definition, gives each of the project's a digest, and keeps those that the user has accepted.

Everything here blocks.
"""

import hashlib
import json
import os
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

from yuuki_runtime.config.home import Home
from yuuki_runtime.config.loading import user_settings
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.extensions.definition_files import DefinitionReader, plugins_in
from yuuki_runtime.extensions.definitions import GUARDS, Definitions, Gap, Hook, Scope, ServerDefinition, scope_of
from yuuki_runtime.extensions.findings import Finding
from yuuki_runtime.extensions.server_files import declined, declined_servers, project_servers, users_servers
from yuuki_runtime.extensions.trust import guards, ledger
from yuuki_runtime.extensions.trust.digests import Contents, named_scripts, whole_folder
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.results import FindingState

MAX_DEFINITIONS = 200
# What is too long to show whole cannot be accepted.
MAX_CHARACTERS = 64 * 1024
NAMED_IN_NOTICE = 10
# Stored digests of plugins cover only these events. Hooks for the others are accepted apart, so that those digests
# stay valid and start nothing that was never shown.
_ACCEPTED_WITH_PLUGIN = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop")
_NOUNS = {"server": N_("the MCP server"), "hook": N_("the hook"), "plugin": N_("the plugin")}


class Candidate(NamedTuple):
    """One thing to accept: a server, a hook, or a plugin with all that it brings. `file` is below the project."""

    kind: Literal["server", "hook", "plugin"]
    name: str
    file: str
    brings: Definitions

    @property
    def label(self) -> str:
        runs = f" ({_abridged(self.brings.hooks[0])!r})" if self.kind == "hook" else ""
        return N_("{noun} {name!r} in {file}{runs}").format(
            name=self.name[:80], file=self.file, runs=runs, noun=_NOUNS[self.kind]
        )

    @property
    def definition(self) -> dict[str, Any]:
        """What its digest covers. Stored digests of plugins have `async` only by way of their files."""
        return self._described(_written) if self.kind == "plugin" else self.shown

    @property
    def shown(self) -> dict[str, Any]:
        return self._described(lambda hook: _written(hook) | ({"async": True} if hook.in_background else {}))

    @property
    def without_async(self) -> "Candidate | None":
        if self.kind != "hook" or not (hook := self.brings.hooks[0]).in_background:
            return None
        return self._replace(brings=Definitions(hooks=[hook._replace(in_background=False)]))

    def _described(self, describe: Callable[[Hook], dict[str, Any]]) -> dict[str, Any]:
        servers = {server.name: server.config for server in self.brings.servers}
        hooks = [describe(hook) for hook in self.brings.hooks]
        if self.kind == "plugin":
            return {"mcpServers": servers, "hooks": hooks}
        return hooks[0] if hooks else servers[self.name]


class Examined(NamedTuple):
    candidate: Candidate
    contents: Contents
    digest: str


def owner_of(candidate: Candidate, scope: Scope) -> Scope:
    """A server or a hook is trusted for the folder whose file defines it, from wherever below that it is used."""
    return scope.of_file(_path(candidate, scope)) if candidate.kind != "plugin" else scope


def _path(candidate: Candidate, scope: Scope) -> str:
    return os.path.normpath(f"{scope.project}/{candidate.file}")


def accepted_among(found: list[Examined], scope: Scope) -> set[str]:
    owners = {digest: owner_of(candidate, scope).project for candidate, _, digest in found}
    accepted = {project: ledger.accepted(scope.home, project) for project in {*owners.values()}}
    return {digest for digest, project in owners.items() if digest in accepted[project]}


def examine(candidate: Candidate, scope: Scope) -> Examined:
    """Raises `OSError`."""
    definition, path = candidate.definition, _path(candidate, scope)
    scope = owner_of(candidate, scope)
    contents = named_scripts(_texts(definition), scope)
    if candidate.kind == "plugin":
        contents += [
            (f"{candidate.file}/{x}", digest) for x, digest in whole_folder(f"{scope.project}/{candidate.file}")
        ]
    entry = [candidate.kind, candidate.name, os.path.relpath(path, scope.project), definition]
    whole, own = (
        hashlib.sha256(json.dumps(x, sort_keys=True).encode()).hexdigest() for x in ([*entry, contents], entry)
    )
    return Examined(candidate, contents, whole[: -ledger.ENTRY_DIGITS] + ledger.entry_of(own))


def of_project(scope: Scope, reader: DefinitionReader) -> list[Examined]:
    found: dict[str, Examined] = {}
    for count, candidate in enumerate(_candidates(scope, reader)):
        if count == MAX_DEFINITIONS:
            reader.note(
                N_("{project} defines too much: all after the first {max_definitions} is left out.").format(
                    project=scope.project, max_definitions=MAX_DEFINITIONS
                )
            )
            reader.gaps += map(Gap, scope.project_hooks)
            break
        if len(json.dumps([candidate.name, candidate.definition], indent=2)) > MAX_CHARACTERS:
            reader.note(
                N_("Left out, since its definition is too long to review: {label}.").format(label=candidate.label)
            )
            reader.gaps.append(Gap(f"{scope.project}/{candidate.file}"))
            continue
        try:
            examined = examine(candidate, scope)
            found[examined.digest] = examined
            found |= {each.digest: each for each in _accepted_without_async(examined, scope)}
        except OSError as error:
            reader.note(
                N_("Left out, since {filename} cannot be checked: {label}. {reason}.").format(
                    filename=error.filename, label=candidate.label, reason=error.strerror
                )
            )
            reader.gaps.append(Gap(f"{scope.project}/{candidate.file}"))
    return list(found.values())


def _accepted_without_async(examined: Examined, scope: Scope) -> Iterator[Examined]:
    """It goes on as it was accepted, since a guard that nothing waits for stops nothing."""
    if candidate := examined.candidate.without_async:
        accepted, earlier = ledger.accepted(scope.home, owner_of(candidate, scope).project), examine(candidate, scope)
        if examined.digest not in accepted and earlier.digest in accepted:
            yield earlier


def track_guards(found: list[Examined], reader: DefinitionReader, scope: Scope) -> list[Hook]:
    """Remembers the accepted guards, and returns stand-ins for those that were since edited or broken."""
    stand_ins: list[Hook] = []
    for owner in dict.fromkeys([scope, *(scope.of_file(file) for file, _ in scope.hooks_above)]):
        present = [
            ledger.Guard(
                ledger.entry_of(digest),
                os.path.relpath(_path(candidate, scope), owner.project),
                hook.command,
                hook.matcher,
                hook.condition,
                [],
                hook.event,
            )
            for candidate, _, digest in found
            for hook in candidate.brings.hooks
            if hook.event in GUARDS and owner_of(candidate, scope) == owner
        ]
        stand_ins += guards.for_project(present, reader.gaps, owner, read_plugins=owner == scope)
    return stand_ins


def definitions_in(home: Home, workspace: str) -> Definitions:
    """Outside a session. Raises `SettingsError` if the user's settings are broken."""
    return trusted(scope_of(home, workspace), user_settings(home))


def trusted(scope: Scope, settings: Settings) -> Definitions:
    reader, waiting = DefinitionReader(), []
    servers, for_this_project = users_servers(settings.mcp_servers, scope, reader)
    parts = [
        Definitions([*servers], [hook for file in scope.user_hooks for hook in reader.hooks_in(file)]),
        *plugins_in(scope.user_plugins, scope.workspace, reader),
    ]
    parts.append(Definitions(hooks=[*guards.for_user(reader.gaps, scope)]))
    found = of_project(scope, reader)
    parts.append(Definitions(hooks=[*track_guards(found, reader, scope), *reader.stand_ins]))
    in_force = accepted_among(found, scope)
    for candidate, _, digest in found:
        if digest in in_force:
            check, brings = partial(still_trusted, candidate, scope), candidate.brings
            own_servers = [server._replace(still_trusted=check) for server in brings.servers]
            own_hooks = [hook._replace(still_trusted=check, of_project=True) for hook in brings.hooks]
            parts.append(Definitions(own_servers, own_hooks, brings.plugins))
        elif any(other.candidate == candidate.without_async and other.digest in in_force for other in found):
            note = N_("Accepted without `async`, so Yuuki waits for it: {label}. {remedy}")
            reader.note(note.format(label=candidate.label, remedy=guards.how_to_accept(scope)))
        else:
            waiting.append(candidate.label)
            accepted = ledger.accepted(scope.home, owner_of(candidate, scope).project)
            if ledger.entry_of(digest) in map(ledger.entry_of, accepted):
                stale = (hook for hook in candidate.brings.hooks if hook.event in GUARDS)
                parts.append(Definitions(hooks=[hook._replace(still_trusted=lambda: False) for hook in stale]))
    if waiting:
        reader.note(waiting_notice([*dict.fromkeys(waiting)], scope))
    parts = [Definitions(declined_servers(scope)), *parts, Definitions(for_this_project)]
    by_name: dict[str, ServerDefinition] = {server.name: server for part in parts for server in part.servers}
    hooks = [hook for part in parts for hook in part.hooks]
    return Definitions([*by_name.values()], hooks, [each for part in parts for each in part.plugins], reader.problems)


def hook_findings(home: Home, workspace: str) -> Iterator[Finding]:
    """Of a settings file, only its hooks."""
    scope, reader = scope_of(home, workspace), DefinitionReader()
    running = {hook.file for file in scope.user_hooks for hook in reader.hooks_in(file)}
    running |= {hook.file for part in plugins_in(scope.user_plugins, workspace, reader) for hook in part.hooks}
    accepted = accepted_among(found := of_project(scope, reader), scope)
    waiting: dict[str, list[str]] = {}
    for candidate, _, digest in found:
        for hook in candidate.brings.hooks:
            if digest in accepted:
                running.add(hook.file)
            else:
                waiting.setdefault(hook.file, []).append(candidate.label)
    for file, left_out in reader.hook_files.items():
        state: FindingState = "left_out" if file not in running else "partly" if left_out else "in_force"
        detail = [*dict.fromkeys(left_out)]
        if file in waiting:
            state, detail = "waiting", [waiting_notice([*dict.fromkeys(waiting[file])], scope), *detail]
        if detail or file in running:
            yield Finding(file, "hooks", state, detail)


def waiting_notice(labels: list[str], scope: Scope) -> str:
    more = [N_("and {count} more").format(count=len(labels) - NAMED_IN_NOTICE)] if len(labels) > NAMED_IN_NOTICE else []
    listed = N_("; ").join(labels[:NAMED_IN_NOTICE] + more)
    return N_("New or changed in this project, so left out: {listed}. {remedy}").format(
        listed=listed, remedy=guards.how_to_accept(scope)
    )


def still_trusted(candidate: Candidate, scope: Scope) -> bool:
    try:
        return examine(candidate, scope).digest in ledger.accepted(scope.home, owner_of(candidate, scope).project)
    except OSError:
        return False


def _candidates(scope: Scope, reader: DefinitionReader) -> Iterator[Candidate]:
    below = partial(os.path.relpath, start=scope.project)
    servers = project_servers(scope, reader)
    off = declined(scope) if servers else {}
    for server in (server for server in servers if server.name not in off):
        yield Candidate("server", server.name, below(server.file), Definitions(servers=[server]))
    # Seen from the home folder, the user's own files look like a project's.
    for file in (file for file in (*dict(scope.hooks_above), *scope.project_hooks) if file not in scope.user_hooks):
        for hook in reader.hooks_in(file):
            hook = hook if (owner := scope.of_file(file)) is scope else hook._replace(above=owner)
            yield Candidate("hook", f"{hook.event} {hook.matcher}".strip(), below(file), Definitions(hooks=[hook]))
    if scope.project_plugins != scope.user_plugins:
        for brings in plugins_in(scope.project_plugins, scope.workspace, reader):
            name, folder = brings.plugins[0].name, below(brings.plugins[0].root)
            own = [hook for hook in brings.hooks if hook.event in _ACCEPTED_WITH_PLUGIN]
            yield Candidate("plugin", name, folder, brings._replace(hooks=own))
            if apart := [hook for hook in brings.hooks if hook.event not in _ACCEPTED_WITH_PLUGIN]:
                events = ", ".join(dict.fromkeys(hook.event for hook in apart))
                yield Candidate("plugin", f"{name}: {events}", folder, Definitions(hooks=apart))


def _abridged(hook: Hook) -> str:
    line = f"{hook.command} {shlex.join(hook.args or ())}".strip()
    return line if len(line) <= 80 else f"{line[:30]}…{line[-49:]}"


def _written(hook: Hook) -> dict[str, Any]:
    return {
        name: value
        for name in ("event", "matcher", "condition", "command", "args", "timeout")
        if (value := getattr(hook, name))
    } | ({} if hook.sandbox is None else {"sandbox": hook.sandbox})


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        # In the order of a command line, so that an argument is known to follow its interpreter or its folder.
        if isinstance(value.get("cwd"), str):
            yield from ("cd", value["cwd"])
        value = [value[key] for key in sorted(value, key=lambda key: (key != "command", key != "args", key))]
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
