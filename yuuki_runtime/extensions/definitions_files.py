"""Reads the files that define MCP servers and hooks. A broken entry is noted, and its neighbours still count."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec

from yuuki_runtime.config.reading import UnusableError
from yuuki_runtime.config.settings import Seconds
from yuuki_runtime.extensions.definitions import GUARDS, Gap, Hook, Server
from yuuki_runtime.extensions.definitions_json import read_object, respelled
from yuuki_runtime.protocol import codec

EVENTS = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop")
_HOOK_KEYS = ("matcher", "hooks", "type", "command", "args", "timeout", "if")
_SERVER_KEYS = ("type", "command", "args", "env", "cwd", "url", "headers", "oauth", "disabled")


class _Handler(msgspec.Struct):
    command: Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]+\Z")]
    type: Literal["command"] = "command"
    args: list[Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]*\Z")]] | None = None
    timeout: Seconds = 60
    condition: str = msgspec.field(name="if", default="")


class _Group(msgspec.Struct):
    hooks: list[Any]
    matcher: str | None = None


class Reader:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.gaps: list[Gap] = []

    def note(self, problem: str) -> None:
        self.problems.append(codec.well_formed(problem))

    def object_in(self, path: str, *keys: str) -> dict[str, Any] | None:
        """Empty if there is no such file, and None if it is broken. `keys` may be spelled otherwise in it."""
        try:
            whole: dict[str, Any] = respelled(read_object(path), keys)
        except UnusableError as error:
            self.note(f"{path} is left out: it {error}.")
            self.gaps.append(Gap(path))
            return None
        return whole

    def servers(self, table: Any, file: str, base: str, plugin_root: str | None = None) -> Iterator[Server]:
        """`table` has them by name."""
        if not isinstance(table, dict):
            self.note(f"{file} is left out: `mcpServers` must be an object that has each server under its name.")
            return
        for name, config in table.items():
            if isinstance(config, dict):
                yield Server(name, respelled(config, _SERVER_KEYS), file, base, plugin_root)
            else:
                self.note(f"The MCP server {name!r} in {file} is left out: it needs a `command` or a `url` inside it.")

    def servers_in(self, file: str, base: str, plugin_root: str | None = None) -> Iterator[Server]:
        whole = self.object_in(file, "mcpServers") or {}
        # Plugins often leave the outer key out, and VS Code names it `servers`.
        return self.servers(whole.get("mcpServers", whole.get("servers", whole)), file, base, plugin_root)

    def hooks(self, table: Any, file: str, plugin_root: str | None = None) -> Iterator[Hook]:
        """`table` has them by event."""
        if not isinstance(table, dict):
            self.note(f"The hooks in {file} are left out: `hooks` must be an object that has a list for each event.")
            self.gaps.append(Gap(file))
            return
        if others := [repr(event) for event in table if event not in EVENTS and table[event]]:
            self.note(f"The hooks for {', '.join(others)} in {file} are left out. Yuuki runs {', '.join(EVENTS)}.")
        for guard, like in GUARDS.items():
            if any(re.search(like, event) for event in table if event not in EVENTS):
                self.gaps.append(Gap(file, (guard,)))
        for event in (event for event in table if event in EVENTS):
            for entry in self._checked(table[event], list, event, file) or ():
                if (group := self._checked(entry, _Group, event, file)) is None:
                    continue
                matcher = (group.matcher or "").strip() if event.endswith("ToolUse") else ""
                try:
                    re.compile(matcher := "" if matcher == "*" else matcher)
                except (re.error, RecursionError, OverflowError) as error:
                    self.note(f"A {event} hook in {file} is left out: its matcher {matcher!r} is broken: {error}.")
                    self.gaps += [Gap(file, (event,))] if event in GUARDS else []
                    continue
                for item in group.hooks:
                    if it := self._checked(item, _Handler, event, file, matcher):
                        yield Hook(event, matcher, it.command, it.args, it.timeout, file, plugin_root, it.condition)

    def hooks_in(self, file: str, plugin_root: str | None = None) -> Iterator[Hook]:
        whole = self.object_in(file, "hooks", "disableAllHooks", *EVENTS) or {}
        bare = {event: whole[event] for event in EVENTS if event in whole}
        return self.hooks({} if whole.get("disableAllHooks") is True else whole.get("hooks", bare), file, plugin_root)

    def _checked(self, value: Any, kind: Any, event: str, file: str, matcher: str = "") -> Any:
        value = respelled(value, _HOOK_KEYS)
        try:
            return msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as error:
            shape = '[{"matcher": "...", "hooks": [{"type": "command", "command": "..."}]}]'
            self.note(f"A {event} hook in {file} is left out: {error}. An event takes {shape}.")
            # Nothing could mend a type that is not supported.
            is_foreign = isinstance(value, dict) and value.get("type") in ("prompt", "agent", "http", "mcp_tool")
            self.gaps += [Gap(file, (event,), matcher)] if event in GUARDS and not is_foreign else []
            return None
