"""Reads the JSON files that define MCP servers and hooks, and plugins, which are folders in Claude Code's layout.

A broken entry is noted, and its neighbours still count.
"""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args

import msgspec

from yuuki_runtime.config.files import NOT_UTF8, UnusableError, current_version, read_bytes
from yuuki_runtime.config.loading import MAX_FILE_BYTES
from yuuki_runtime.config.mistakes import stray_character
from yuuki_runtime.config.settings import Seconds
from yuuki_runtime.extensions.definitions import GUARDS, Definitions, Gap, Hook, Plugin, ServerDefinition
from yuuki_runtime.language import N_
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.hooks import Event
from yuuki_runtime.system.places import within

EVENTS: tuple[str, ...] = get_args(Event)
_WITHOUT_MATCHER = ("UserPromptSubmit", "Stop")
# All that a matcher of these events is ever held against.
_SUBJECTS = {
    "SessionStart": ("startup", "resume", "clear", "compact"),
    "SessionEnd": ("clear", "other"),
    "PreCompact": ("manual", "auto"),
    "Notification": ("permission_prompt", "idle_prompt", "elicitation_dialog"),
}
HOOK_SECONDS = 60
# Somebody is waiting to leave.
SESSION_END_SECONDS = 3
_HOOK_KEYS = ("matcher", "hooks", "type", "command", "args", "timeout", "if", "sandbox", "async", "asyncRewake")
_OTHER_TYPES = ("prompt", "agent", "http", "mcp_tool")
_MAX_MATCHER_CHOICES = 5
# They only describe a hook, so a run does not mention them.
_LABELS = ("description", "statusMessage", "name", "id", "comment", "_comment")
_SERVER_KEYS = ("type", "command", "args", "env", "cwd", "url", "headers", "oauth", "disabled")

MANIFESTS = (".claude-plugin/plugin.json", "plugin.json")

# Strings are matched too, so that what is inside them is passed over.
_STRING = r'"(?:\\.|[^"\\])*+"?'
_COMMENT = re.compile(rf"(?s){_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*")
_TRAILING_COMMA = re.compile(rf"(?s){_STRING}|(,)(?=\s*[\]}}])")


class _Handler(msgspec.Struct):
    command: Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]+\Z")]
    type: Literal["command"] = "command"
    args: list[Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]*\Z")]] | None = None
    timeout: Seconds | msgspec.UnsetType = msgspec.UNSET
    condition: str = msgspec.field(name="if", default="")
    sandbox: bool | None = None
    in_background: bool = msgspec.field(name="async", default=False)
    wakes: bool = msgspec.field(name="asyncRewake", default=False)


class _Group(msgspec.Struct):
    hooks: list[Any]
    matcher: str | None = None


class DefinitionReader:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.gaps: list[Gap] = []
        # For guards of a type that Yuuki cannot run. They only ask, so a project's need no trust.
        self.stand_ins: list[Hook] = []
        # Each file that has hooks, and what of them is left out.
        self.hook_files: dict[str, list[str]] = {}

    def note(self, problem: str) -> None:
        self.problems.append(codec.well_formed(problem))

    def unusable(self, path: str, error: UnusableError) -> None:
        self.note(N_("{path} is left out: it {error}.").format(path=path, error=error))
        self.gaps.append(Gap(path))

    def object_in(self, path: str, *keys: str) -> dict[str, Any] | None:
        """Empty if there is no such file, and None if it is broken. `keys` may be spelled otherwise in it."""
        try:
            whole: dict[str, Any] = respelled(read_object(path), keys)
        except UnusableError as error:
            self.unusable(path, error)
            return None
        return whole

    def servers(self, table: Any, file: str, base: str, plugin_root: str | None = None) -> Iterator[ServerDefinition]:
        """`table` has them by name."""
        if not isinstance(table, dict):
            self.note(
                N_("{file} is left out: `mcpServers` must be an object that has each server under its name.").format(
                    file=file
                )
            )
            return
        for name, config in table.items():
            if isinstance(config, dict):
                yield ServerDefinition(name, respelled(config, _SERVER_KEYS), file, base, plugin_root)
            else:
                self.note(
                    N_(
                        "The MCP server {name!r} in {file} is left out: it needs a `command` or a `url` inside it."
                    ).format(name=name, file=file)
                )

    def servers_in(self, file: str, base: str, plugin_root: str | None = None) -> Iterator[ServerDefinition]:
        whole = self.object_in(file, "mcpServers") or {}
        # Plugins often leave the outer key out, and VS Code names it `servers`.
        return self.servers(whole.get("mcpServers", whole.get("servers", whole)), file, base, plugin_root)

    def hooks(self, table: Any, file: str, plugin_root: str | None = None) -> Iterator[Hook]:
        """`table` has them by event."""
        if not isinstance(table, dict):
            why = N_("The hooks in {file} are left out: `hooks` must be an object that has a list for each event.")
            self._leave_out(file, why.format(file=file))
            self.gaps.append(Gap(file))
            return
        if table:
            self.hook_files.setdefault(file, [])
        if others := [repr(event) for event in table if event not in EVENTS and table[event]]:
            why = N_("The hooks for {others} in {file} are left out. Yuuki runs {events}.")
            self._leave_out(file, why.format(others=", ".join(others), file=file, events=", ".join(EVENTS)))
        for guard, like in GUARDS.items():
            if any(re.search(like, event) for event in table if event not in EVENTS):
                self.gaps.append(Gap(file, (guard,)))
        for event in (event for event in table if event in EVENTS):
            for entry in self._checked(table[event], list, event, file) or ():
                if group := self._checked(entry, _Group, event, file):
                    yield from self._hooks_of(group, event, file, plugin_root)

    def hooks_in(self, file: str, plugin_root: str | None = None) -> Iterator[Hook]:
        if (whole := self.object_in(file, "hooks", "disableAllHooks", *EVENTS)) is None:
            self.hook_files[file] = self.problems[-1:]
            return iter(())
        if whole.get("disableAllHooks") is True:
            self.hook_files[file] = [N_("`disableAllHooks` switches off the hooks of this file, and no others.")]
            return iter(())
        bare = {event: whole[event] for event in EVENTS if event in whole}
        return self.hooks(whole.get("hooks", bare), file, plugin_root)

    def _hooks_of(self, group: _Group, event: str, file: str, plugin_root: str | None) -> Iterator[Hook]:
        matcher = "" if event in _WITHOUT_MATCHER else (group.matcher or "").strip()
        try:
            re.compile(matcher := "" if matcher == "*" else matcher)
        except (re.error, RecursionError, OverflowError) as error:
            why = N_("A {event} hook in {file} is left out: its matcher {matcher!r} is broken: {error}.")
            self._leave_out(file, why.format(event=event, file=file, matcher=matcher, error=error))
            self.gaps += [Gap(file, (event,))] if event in GUARDS else []
            return
        subjects = _SUBJECTS.get(event, ())
        if subjects and not any(x in matcher.lower() or re.search(matcher, x) for x in subjects):
            why = N_("A {event} hook in {file} never runs: its matcher {matcher!r} fits none of {subjects}.")
            self._leave_out(file, why.format(event=event, file=file, matcher=matcher, subjects=", ".join(subjects)))
        for item in group.hooks:
            if it := self._checked(item, _Handler, event, file, matcher):
                usual = SESSION_END_SECONDS if event == "SessionEnd" else HOOK_SECONDS
                hook = Hook(event, matcher, it.command, it.args, it.timeout or usual, file, plugin_root, it.condition)
                yield hook._replace(sandbox=it.sandbox, in_background=it.in_background or it.wakes)
                if it.wakes:
                    why = N_("A {event} hook in {file} has `asyncRewake`. It runs as `async`, and wakes no model.")
                    self._leave_out(file, why.format(event=event, file=file))

    def _checked(self, value: Any, kind: Any, event: str, file: str, matcher: str = "") -> Any:
        value = respelled(value, _HOOK_KEYS)
        if isinstance(value, dict) and value.get("type") in _OTHER_TYPES:
            why = N_("A {event} hook in {file} is left out: its type is `{type}`, and Yuuki runs only `command`.")
            self._leave_out(file, why.format(event=event, file=file, type=value["type"]))
            if event in GUARDS and value.get("async") is not True:
                self.stand_ins.append(_stand_in(event, value, file, matcher))
            return None
        try:
            checked = msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as error:
            shape = '[{"matcher": "...", "hooks": [{"type": "command", "command": "..."}]}]'
            why = N_("A {event} hook in {file} is left out: {error}. An event takes {shape}.")
            self._leave_out(file, why.format(event=event, file=file, error=error, shape=shape))
            self.gaps += [Gap(file, (event,), matcher)] if event in GUARDS else []
            return None
        for key in value if isinstance(value, dict) else ():
            if key not in kind.__struct_encode_fields__ and (key, value[key]) != ("shell", "bash"):
                why = N_("The key {key!r} of a {event} hook in {file} has no effect.")
                self._leave_out(file, why.format(key=key, event=event, file=file), quietly=key in _LABELS)
        return checked

    def _leave_out(self, file: str, why: str, *, quietly: bool = False) -> None:
        self.hook_files.setdefault(file, []).append(codec.well_formed(why))
        if not quietly:
            self.note(why)


def _stand_in(event: str, handler: dict[str, Any], file: str, matcher: str) -> Hook:
    why = N_("Yuuki cannot run the `{type}` guard in {file}, so you decide in its place.")
    why = why.format(type=handler["type"], file=file)
    condition = handler["if"] if isinstance(handler.get("if"), str) else ""
    # Nobody has accepted this matcher, so one that could backtrack for long is taken to match every call.
    branches = [matcher] if "(" in matcher else matcher.split("|")
    if re.search(r"\)[*+{]", matcher) or any(sum(map(x.count, "*+?{(")) > _MAX_MATCHER_CHOICES for x in branches):
        matcher = ""
    return Hook(event, matcher, "", None, 0, file, condition=condition, out_of_order=why, asks=True)


def plugins_in(folder: str, base: str, reader: DefinitionReader) -> Iterator[Definitions]:
    """One for each plugin. Its servers start in `base`."""
    try:
        names = sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        reader.note(
            N_("The plugins in {folder} are left out: it cannot be read: {reason}.").format(
                folder=folder, reason=error.strerror
            )
        )
        return
    for name in names:
        root = f"{folder}/{name}"
        if os.path.islink(root) and not os.path.exists(root):
            reader.note(
                N_("The plugin in {root!r} is left out: it is a link to something that does not exist.").format(
                    root=root
                )
            )
        elif not name.startswith(".") and os.path.isdir(root) and (found := _plugin(root, base, reader)):
            yield found


def _plugin(root: str, base: str, reader: DefinitionReader) -> Definitions | None:
    file = next((path for name in MANIFESTS if os.path.lexists(path := f"{root}/{name}")), None)
    if file is None or not root.isprintable():
        reader.note(
            N_("The plugin in {root!r} is left out: it needs a plain folder name, and {manifests} inside.").format(
                root=root, manifests=MANIFESTS[0]
            )
        )
        return None
    if (manifest := reader.object_in(file, "name", "mcpServers", "hooks", "skills", "commands", "agents")) is None:
        return None
    name = manifest.get("name", "-".join(unicodedata.normalize("NFC", os.path.basename(root)).split()))
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]{1,64}", name):
        reader.note(
            N_("{file} is left out: `name` must be up to 64 letters, digits, dots, dashes and underscores.").format(
                file=file
            )
        )
        return None

    def parts(key: str, default: str, *, inline: bool = False) -> list[Any]:
        """The manifest adds to what is in the usual place."""
        given = manifest.get(key) or []
        found: list[Any] = [usual] if os.path.lexists(usual := f"{root}/{default}") else []
        for part in given if isinstance(given, list) else [given]:
            if isinstance(part, str):
                path = os.path.normpath(os.path.join(root, part.replace("${CLAUDE_PLUGIN_ROOT}", ".")))
                if within(path, root) and os.path.exists(path):
                    found += [] if path in found else [path]
                else:
                    reader.note(
                        N_("The `{key}` at {part!r} in {file} are left out: the plugin holds no such path.").format(
                            key=key, part=part, file=file
                        )
                    )
            elif inline and isinstance(part, dict):
                found.append(part)
            else:
                reader.note(
                    N_("The `{key}` in {file} are left out: give a path or a list of paths.").format(key=key, file=file)
                )
        return found

    servers: list[ServerDefinition] = []
    for part in parts("mcpServers", ".mcp.json", inline=True):
        is_file = isinstance(part, str)
        servers += reader.servers_in(part, base, root) if is_file else reader.servers(part, file, base, root)
    hooks: list[Hook] = []
    for part in parts("hooks", "hooks/hooks.json", inline=True):
        is_file = isinstance(part, str)
        hooks += reader.hooks_in(part, root) if is_file else reader.hooks(part.get("hooks", part), file, root)
    # Claude Code's names, which the plugin's own matchers and skills refer to.
    servers = [server._replace(name=f"plugin_{name}_{server.name}") for server in servers]
    return Definitions(
        servers,
        hooks,
        [Plugin(name, root, parts("skills", "skills"), parts("commands", "commands"), parts("agents", "agents"))],
    )


def read_object(path: str) -> dict[str, Any]:
    """Empty if there is no such file. Comments and trailing commas are allowed, as in editors' settings."""
    # The sandbox keeps an empty stand-in at a guarded name while a command runs.
    with suppress(OSError):
        if not os.listdir(path):
            return {}
    if current_version(path, MAX_FILE_BYTES) is None:
        return {}
    try:
        return _parsed(read_bytes(path))
    except UnicodeError:
        raise UnusableError(NOT_UTF8) from None
    except json.JSONDecodeError as error:
        cause = stray_character(error.doc, error.lineno, error.colno) or error.msg
        raise UnusableError(
            N_("is not valid JSON, at line {line}, column {column}: {cause}").format(
                cause=cause, line=error.lineno, column=error.colno
            )
        ) from None
    except RecursionError:
        raise UnusableError(N_("is nested too deeply")) from None
    except ValueError:
        raise UnusableError(N_("holds a number that is too long")) from None


def respelled(table: Any, names: Iterable[str]) -> Any:
    """With `mcpServers` for `mcp_servers` or `MCPServers`. Unknown keys are ignored, so these would be lost unseen."""
    if not isinstance(table, dict):
        return table
    absent = {_bare(name): name for name in names if name not in table}
    return {absent.pop(_bare(key), key): value for key, value in table.items()}


def _bare(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


def without_comments(text: str) -> str:
    """They and trailing commas are blanked, so that every position stays true."""
    for pattern in _COMMENT, _TRAILING_COMMA:
        text = pattern.sub(lambda found: re.sub(".", " ", found[1]) if found[1] else found[0], text)
    return text


def _parsed(data: bytes) -> dict[str, Any]:
    # As `json.loads` decodes bytes.
    text = without_comments(data.decode(json.detect_encoding(data)))
    whole = json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}
    if not isinstance(whole, dict):
        raise UnusableError(N_("must hold a JSON object"))
    if not codec.is_shallow(whole):
        raise RecursionError
    # An escape may have spelled half a character.
    json.dumps(whole, ensure_ascii=False).encode()
    return whole


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A second `PreToolUse` would replace the first one's guards. Keys like "//" are only comments."""
    table = dict(pairs)
    for key, value in pairs:
        if key[:1].isalnum() and table[key] is not value and table[key] != value:
            raise UnusableError(N_("has the key {key!r} twice in one object. Merge the two").format(key=key[:80]))
    return table
