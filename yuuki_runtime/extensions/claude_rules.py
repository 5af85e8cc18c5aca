"""The restrictions in Claude Code's settings, as rules of the policy. They only tighten, so they need no trust."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from yuuki_runtime.config.files import UnusableError, current_version, read_bytes
from yuuki_runtime.config.loading import MAX_FILE_BYTES
from yuuki_runtime.extensions.definition_files import read_object, respelled
from yuuki_runtime.extensions.findings import Finding
from yuuki_runtime.extensions.server_files import names_in
from yuuki_runtime.language import N_
from yuuki_runtime.policy.rules import PathPattern, Rule, literal
from yuuki_runtime.protocol import codec
from yuuki_runtime.system.places import Places
from yuuki_runtime.tools.aliases import LISTED_TOOLS, tools_called
from yuuki_runtime.tools.files.lookalikes import fold

NAMED_IN_NOTICE = 20

# What a tool's bare name forbids, by that name in lower case.
_WHOLE_TOOLS = {theirs: ("tool", ours) for theirs, ours in LISTED_TOOLS.items()} | {
    "read": ("read", "/"),
    "edit": ("write", "/"),
    "notebookread": ("read", "*.ipynb"),
    "notebookedit": ("write", "*.ipynb"),
}
_PATH_TOOLS = {
    **dict.fromkeys(("read", "grep", "glob", "ls", "notebookread"), "read"),
    **dict.fromkeys(("edit", "write", "multiedit", "notebookedit"), "write"),
}
# Claude Code can match a call by one of its arguments, as in `Bash(run_in_background:true)`.
_BY_ARGUMENT = re.compile(r"(run_in_background|dangerouslyDisableSandbox|description|file_path)\s*:|timeout\s*:\s*\d")
_ANYTHING = (("line", "*"), ("read", "/"), ("write", "/"), ("fetch", "*"), ("tool", "mcp__*"))

_RULE = re.compile(r"(?s)([^\s(（]+)\s*(?:[(（](.*)[)）])?")

_MAY_RESTRICT = rb"(?i)\b(deny(Read|Write)?|ask|deniedDomains|disableBypass\w+|disableSkillShell\w+)\b|\0"
_TABLES = ("permissions", "sandbox", "sandbox.filesystem", "sandbox.network")
_LISTS = {
    "permissions.deny": "",
    "permissions.ask": "",
    "sandbox.filesystem.denyRead": "read",
    "sandbox.filesystem.denyWrite": "write",
    "sandbox.network.deniedDomains": "fetch",
}
# Each with the rule that it makes.
_SWITCHES = {
    "permissions.disableBypassPermissionsMode": ("mode", "full"),
    "disableSkillShellExecution": ("snippet", "shell"),
}
# Other readers tell of the first four.
_READ_KEYS = ("$schema", "hooks", "disableAllHooks", "disabledMcpjsonServers", "claudeMdExcludes", *_LISTS, *_SWITCHES)
_WIDENS = N_("only what tightens is taken; add `rules.allow` to your own settings")
_BY_TRUST = N_("`yuuki trust` decides which of a project's servers start")
_FROM_MARKETPLACE = N_("Yuuki installs nothing from a marketplace; copy a plugin into Yuuki's `plugins` folder")
_REASONS = {
    "permissions.allow": _WIDENS,
    "permissions.additionalDirectories": N_("give more folders with --extra-dir"),
    "permissions.defaultMode": N_("set `mode` in Yuuki's settings"),
    "env": N_("commands get the environment of your shell"),
    "model": N_("set `model` in Yuuki's settings"),
    "sandbox": N_("Yuuki has its own sandbox"),
    "sandbox.filesystem.allowRead": _WIDENS,
    "enabledPlugins": _FROM_MARKETPLACE,
    **dict.fromkeys(("enableAllProjectMcpServers", "enabledMcpjsonServers"), _BY_TRUST),
    "mcpServers": N_("servers belong in .mcp.json"),
}
_UNKNOWN = N_("Yuuki does not read these")


class UnsupportedRuleError(Exception):
    pass


@dataclass
class Imported:
    deny: list[Rule] = field(default_factory=list)
    ask: list[Rule] = field(default_factory=list)
    # What cannot be honoured, in words for a person.
    problems: list[str] = field(default_factory=list)
    # The keys that are not taken, but whose loss is worth no notice.
    remarks: list[str] = field(default_factory=list)
    has_hooks: bool = False
    # The patterns of the instruction files that are to be left out.
    excludes: list[str] = field(default_factory=list)


def rules_in(file: str, roots: tuple[str, ...], folders: tuple[str, ...]) -> Imported:
    """A `/path` starts at each of `roots`, and a relative one at each of `folders`."""
    try:
        return _read(file, current_version(file, MAX_FILE_BYTES), roots, folders)
    except UnusableError as error:
        return _broken(file, error)


def findings(file: str, roots: tuple[str, ...], folders: tuple[str, ...]) -> Iterator[Finding]:
    found = rules_in(file, roots, folders)
    deny, ask = ({rule.written for rule in rules} - {""} for rules in (found.deny, found.ask))
    left_out = [*found.problems, *found.remarks]
    if deny or ask:
        held = N_("Rules in force: {deny} deny, {ask} ask.").format(deny=len(deny), ask=len(ask))
        yield Finding(file, "settings", "in_force", [held])
    if left_out:
        yield Finding(file, "settings", "left_out", left_out)
    elif not found.has_hooks:
        yield Finding(file, "settings", "in_force")


def _broken(file: str, error: UnusableError) -> Imported:
    """A typo must not switch the rules off, so every call asks, unless the file plainly has none."""
    with suppress(UnusableError):
        if current_version(file, MAX_FILE_BYTES) and not re.search(_MAY_RESTRICT, read_bytes(file)):
            return Imported(remarks=[N_("It {error}.").format(error=error)])
    problem = N_("{file} {error}. Its deny and ask rules cannot be read, so calls ask until that is fixed.").format(
        file=file, error=error
    )
    return Imported(ask=[Rule(*each, file) for each in _ANYTHING], problems=[codec.well_formed(problem)])


@lru_cache(maxsize=64)
def _read(file: str, version: object, roots: tuple[str, ...], folders: tuple[str, ...]) -> Imported:
    stated = dict(_keys(read_object(file)))
    if stated.get("permissions"):
        raise UnusableError(N_("must have an object under `permissions`, with the lists `deny` and `ask`"))
    found, left_out = Imported(has_hooks=bool(stated.get("hooks"))), []
    for key, kind in _LISTS.items():
        listed = stated.get(key) or []
        for entry in listed if isinstance(listed, list) else [listed]:
            written = f"{key}: {entry}" if kind else str(entry)
            try:
                if not isinstance(entry, str):
                    raise UnsupportedRuleError(N_("it is not a string"))
                asks = key == "permissions.ask"
                if kind:
                    made = _of_sandbox(kind, entry.strip(), roots, folders)
                else:
                    made = _of_permissions(entry.strip(), roots, folders, asks=asks)
                (found.ask if asks else found.deny).extend(Rule(*each, file, written) for each in made)
            except UnsupportedRuleError as error:
                left_out.append(N_("`{rule}` ({why})").format(rule=written[:200], why=error))
    for key, rule in _SWITCHES.items():
        # Whoever wrote another word than Claude Code's still meant to switch it on.
        if str(stated.get(key) or "false").lower() not in ("false", "enable"):
            found.deny.append(Rule(*rule, file, key))
    found.problems += _not_holding(left_out, file)
    found.excludes = names_in(stated.get("claudeMdExcludes"))
    of_project = any(file.startswith(f"{root}/.claude/") for root in roots)
    _note_other_keys(stated, file, found, of_project=of_project)
    return found


def disallowed_rules(entries: Sequence[str], file: str, workspace: str) -> Imported:
    """A skill's `disallowed-tools` are written like the deny rules of the settings."""
    found, left_out = Imported(), []
    for entry in entries:
        try:
            made = _of_permissions(entry, [workspace], [workspace], asks=False)
            found.deny += [Rule(*each, file, entry) for each in made]
        except UnsupportedRuleError as error:
            left_out.append(N_("`{rule}` ({why})").format(rule=entry[:200], why=error))
    found.problems += _not_holding(left_out, file)
    return found


def _not_holding(left_out: list[str], file: str) -> Iterator[str]:
    if left_out:
        rest = len(left_out[NAMED_IN_NOTICE:])
        named = N_("; ").join(left_out[:NAMED_IN_NOTICE] + [N_("and {count} more").format(count=rest)] * bool(rest))
        problem = N_("These rules in {file} do not hold in Yuuki: {named}.")
        yield codec.well_formed(problem.format(file=file, named=named))


def _of_permissions(written: str, roots: Sequence[str], folders: Sequence[str], *, asks: bool) -> list[tuple[str, str]]:
    parts = _RULE.fullmatch(written)
    tools, name = (tools_called(fold(parts[1])), (parts[2] or "").strip()) if parts else ([], "")
    if tools in (["delegate"], ["skill"]) and name not in ("", "*"):
        if re.match(r"(model|isolation)\s*:", name) or _BY_ARGUMENT.match(name):
            raise UnsupportedRuleError(N_("a call cannot be matched by one of its arguments"))
        # An approval is for a call, which may start several agents.
        if asks:
            return [("tool", tools[0])]
        if tools == ["skill"]:
            return [("skill", re.sub(r"\A/| \*\Z|:(?=\*\Z)", "", name))]
        return [("agent", "-".join(each.split())) for each in re.split("[,，]", name)]
    made = list(translated_rule(written, roots, folders))
    # What may not be read may not be replaced either.
    return made + [("write", pattern) for kind, pattern in made if kind == "read" and pattern != "/" and not asks]


def _of_sandbox(kind: str, entry: str, roots: Sequence[str], folders: Sequence[str]) -> list[tuple[str, str]]:
    """Unlike in a permission rule, `/path` is absolute here, and a relative path starts at each of `roots`."""
    if not entry:
        raise UnsupportedRuleError(N_("it is empty"))
    if kind == "fetch":
        return [(kind, entry)]
    is_absolute = re.match(r"/|~(/|\Z)", entry)
    patterns = [re.sub(r"\A/+", "/", entry)] if is_absolute else [f"{literal(root)}/{entry}" for root in roots]
    # Such an entry is written with an `allowRead` for the project, and rules have no exceptions.
    places = Places(folders[0], os.path.realpath(os.path.expanduser("~")), (), (), "", "")
    if kind == "read" and any(PathPattern(x, places, restricts=True).covers(y) for x in patterns for y in folders):
        raise UnsupportedRuleError(N_("it holds the workspace; Yuuki's own sandbox closes the rest of the home folder"))
    return [(kind, pattern) for pattern in patterns]


def _note_other_keys(stated: dict[str, Any], file: str, found: Imported, *, of_project: bool) -> None:
    """Values are not shown, since `env` often holds a key."""
    by_reason: dict[str, list[str]] = {}
    for key, value in stated.items():
        if key not in _READ_KEYS and not key.startswith("//") and value not in ([], {}):
            if key in ("env", "enabledPlugins") and isinstance(value, dict):
                inner = ", ".join(name for name in value if value[name] is not False)
                named = f"`{key}` ({inner[:600]})" if inner else ""
            else:
                named = f"`{key[:80]}`"
            reason = _REASONS.get(key) or _REASONS.get(key.partition(".")[0], _UNKNOWN)
            by_reason.setdefault(reason, []).extend([named] if named else [])
    for reason, keys in by_reason.items():
        if keys and reason is _FROM_MARKETPLACE and of_project:
            found.problems.append(N_("{keys} in {file}: {why}.").format(keys=", ".join(keys), file=file, why=reason))
        elif keys:
            found.remarks.append(N_("Left out: {keys} ({why}).").format(keys=", ".join(keys), why=reason))


def _keys(table: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """With dots, as in `sandbox.enabled`."""
    known = (key.removeprefix(above) for key in (*_TABLES, *_READ_KEYS) if key.startswith(above))
    for name, value in respelled(table, known).items():
        if (key := above + name) in _TABLES and isinstance(value, dict):
            yield from _keys(value, f"{key}.")
        else:
            yield key, value


def translated_rule(written: str, roots: Sequence[str], folders: Sequence[str]) -> Iterator[tuple[str, str]]:
    if not (parts := _RULE.fullmatch(written)):
        raise UnsupportedRuleError(N_("a rule is written Tool or Tool(pattern)"))
    name, inside = parts[1], (parts[2] or "").strip()
    tool = fold(name).lower()
    if inside in ("", "*"):
        yield from _whole_tools(name, tool)
    elif _BY_ARGUMENT.match(inside):
        raise UnsupportedRuleError(N_("a call cannot be matched by one of its arguments"))
    elif tool == "bash":
        # A rule that was copied from a page may have spaces that do not break.
        line = re.sub(r"[\xa0\u202f\u3000]", " ", re.sub(r"\\([()])", r"\1", inside))
        yield "line", re.sub(r"[:：]\*(?=\s|\Z)", " *", line).strip()
    elif tool in _PATH_TOOLS:
        yield from ((_PATH_TOOLS[tool], pattern) for pattern in _paths(inside, roots, folders))
    elif tool == "webfetch" and (context := re.fullmatch(r"(?i)(?:domain\s*[:：]\s*|(?=https?://))(\S+)", inside)):
        yield "fetch", context[1]
    elif tool == "webfetch":
        raise UnsupportedRuleError(N_("write WebFetch(domain:HOST)"))
    else:
        raise UnsupportedRuleError(
            N_("only Bash, Read, Edit, Write and WebFetch take a pattern, not {name:.80}").format(name=name)
        )


def _whole_tools(name: str, tool: str) -> list[tuple[str, str]]:
    if tool.startswith("mcp__") and (tools := tools_called(name)):
        return [("tool", each) for each in tools]
    found = [rule for theirs, rule in _WHOLE_TOOLS.items() if fnmatchcase(theirs, tool)]
    if "*" in name:
        return [*found, ("tool", name)]
    if not found:
        raise UnsupportedRuleError(N_("Yuuki has no such tool"))
    return found


def _paths(pattern: str, roots: Sequence[str], folders: Sequence[str]) -> list[str]:
    """Patterns are those of `.gitignore`, with `//` for the root of the disk."""
    if pattern.startswith("!"):
        raise UnsupportedRuleError(N_("it makes an exception, and only what tightens is taken"))
    if re.match(r"//|~(/|\Z)", pattern):
        return [pattern.removeprefix("/")]
    if pattern.startswith("/"):
        return [literal(root).rstrip("/") + pattern for root in roots]
    # One name, or all that is in a folder of one name, matches at any depth.
    name = re.sub(r"/(\*\*)?\Z", "", pattern)
    anywhere = "/" not in name and name not in (".", "..")
    return [os.path.join(literal(folder), "**" * anywhere, pattern) for folder in folders]
