"""One list of rules, compiled."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from yuuki_runtime.config.settings import Patterns
from yuuki_runtime.policy.rules.commands import CommandPattern, LinePattern, spellings
from yuuki_runtime.policy.rules.paths import PathPattern
from yuuki_runtime.policy.rules.sites import covers_site
from yuuki_runtime.protocol.needs import FetchUrl
from yuuki_runtime.protocol.records import Grant
from yuuki_runtime.system.places import Places


class Rule(NamedTuple):
    kind: str
    pattern: str
    # For one from Claude Code's settings: where it is and how it is written there. A broken file has no `written`.
    file: str = ""
    written: str = ""

    def __str__(self) -> str:
        return f"`{self.written}` in {self.file}" if self.file else f"`{self.kind} {self.pattern}`"


class Book:
    def __init__(
        self,
        rules: Patterns,
        places: Places,
        *,
        restricts: bool,
        grants: Iterable[Grant] = (),
        imported: Sequence[Rule] = (),
    ) -> None:
        texts = {kind: list(getattr(rules, kind, ())) for kind in (*rules.__struct_fields__, "unsandboxed")}
        for grant in grants:
            texts.setdefault(grant.kind, []).append(grant.pattern)
        self._imported = {(rule.kind, rule.pattern): rule for rule in imported}
        for kind, text in self._imported:
            texts.setdefault(kind, []).append(text)
        self._texts, self._restricts = texts, restricts

        def compiled(make: type[CommandPattern], kind: str) -> list[CommandPattern]:
            return [
                make(text, spelling)
                for text in texts.get(kind, ())
                for spelling in (spellings(text, places.user_home) if restricts else [text])
            ]

        self.commands = {kind: compiled(CommandPattern, kind) for kind in ("command", "unsandboxed")}
        self.commands["line"] = compiled(LinePattern, "line")
        self.paths = {
            kind: [PathPattern(text, places, restricts=restricts) for text in texts[kind]] for kind in ("read", "write")
        }
        self.concerns_commands = any(texts.get(kind) for kind in ("command", "line", "read", "write"))

    # Each of these gives the rule that matches.

    def for_command(self, text: str, launched: Iterable[Sequence[str]]) -> Rule | None:
        for kind in "command", "line":
            for pattern in self.commands[kind]:
                if pattern.catches_text(text) or any(map(pattern.catches, launched)):
                    return self._rule(kind, pattern.text)
        return None

    def for_path(self, kind: str, path: str) -> Rule | None:
        for pattern in self.paths[kind]:
            if pattern.covers(path):
                return self._rule(kind, pattern.text)
        return None

    def for_site(self, need: FetchUrl) -> Rule | None:
        covering = (text for text in self._texts["fetch"] if covers_site(text, need, restricts=self._restricts))
        return next((self._rule("fetch", text) for text in covering), None)

    def for_tool(self, name: str) -> Rule | None:
        # Claude Code writes `_` for each character of an MCP name that providers would refuse.
        names = {name, re.sub(r"[^A-Za-z0-9_-]", "_", name)} if self._imported else {name}
        matching = (text for text in self._texts["tool"] if name and any(fnmatchcase(each, text) for each in names))
        return next((self._rule("tool", text) for text in matching), None)

    def _rule(self, kind: str, pattern: str) -> Rule:
        return self._imported.get((kind, pattern)) or Rule(kind, pattern)
