"""The reasons to ask about a call, and the one verdict that they add up to."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from yuuki_runtime.config.settings import RulePatterns
from yuuki_runtime.language import N_, edited, joined
from yuuki_runtime.policy.rules import Rule, RuleSet, path_pattern
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.needs import Verdict
from yuuki_runtime.protocol.records import EVERY_EDIT, Grant
from yuuki_runtime.sandbox.repositories import repository_around
from yuuki_runtime.system.places import Places, within

ALLOW = Verdict("allow")
FULL_MODE = 'mode = "full"'
_BY_GRANT = N_(
    "# No rule lets a command leave the sandbox. Allow it for the project at a terminal, and later runs may."
)
MAX_REASONS = 3
MAX_REASON_CHARACTERS = 300
# More than this is more than a person reads before answering "always".
MAX_GRANTS = 24
MAX_GRANT_CHARACTERS = 1000


class Concern(NamedTuple):
    """A rule of this `kind` and `pattern` would settle it. With no kind, none would."""

    reason: str
    kind: str = ""
    pattern: str = ""
    sensitive: bool = False
    grantable: bool = True
    # What to do, where no allow rule would settle it.
    remedy: str = ""
    # Patterns of the same kind that would also settle it for calls like this one.
    wider: tuple[str, ...] = ()


def asked_by(rule: Rule) -> Concern:
    if rule.file and not rule.written:
        reason = N_("{file} cannot be read, and may have a rule against this.").format(file=rule.file)
        return Concern(reason, sensitive=True, remedy=N_("Fix {file}.").format(file=rule.file))
    remedy = (
        N_("Take the rule {rule} out, or answer at a terminal.")
        if rule.file
        else N_("Take the ask rule {rule} out, or answer at a terminal.")
    )
    return Concern(
        N_("The rule {rule} says to ask.").format(rule=rule.named),
        sensitive=True,
        remedy=remedy.format(rule=rule.named),
    )


def denied_by(rule: Rule) -> Verdict:
    return Verdict(
        "deny",
        well_formed(N_("The rule {rule} forbids it. Do not look for a way around that.").format(rule=rule.named)),
    )


def changes_rules(path: str) -> Concern:
    return Concern(
        N_("It may change the deny and ask rules in {path}.").format(path=path),
        sensitive=True,
        remedy=N_("Edit {path} yourself.").format(path=path),
    )


def brief(reason: str) -> str:
    most = MAX_REASON_CHARACTERS
    return well_formed(reason if len(reason) <= most else edited(reason, lambda text: text[:most] + "…"))


def verdict_on(concerns: Sequence[Concern]) -> Verdict:
    if not concerns:
        return ALLOW
    reasons = list(dict.fromkeys(each.reason for each in sorted(concerns, key=lambda each: not each.sensitive)))
    more = [N_("And {count} more.").format(count=len(reasons) - MAX_REASONS)] if reasons[MAX_REASONS:] else []
    grants = tuple(dict.fromkeys(Grant(kind=each.kind, pattern=each.pattern) for each in concerns))
    writable = len(grants) <= MAX_GRANTS and all(
        grant.kind and len(grant.pattern) <= MAX_GRANT_CHARACTERS and well_formed(grant.pattern) == grant.pattern
        for grant in grants
    )
    remedy = next(("# " + edited(x.remedy, lambda text: " ".join(text.split())) for x in concerns if x.remedy), "")
    rule = remedy or (_rule(grants) if writable else FULL_MODE)
    sensitive = any(each.sensitive for each in concerns)
    reason = joined(" ", [*map(brief, reasons[:MAX_REASONS]), *more])
    if not (writable and all(each.grantable for each in concerns)):
        return Verdict("ask", reason, rule, sensitive=sensitive)
    if sensitive or any(grant.kind == "unsandboxed" for grant in grants):
        return Verdict("ask", reason, _BY_GRANT if rule == FULL_MODE else rule, grants, sensitive=sensitive)
    widest = (Grant(kind=each.kind, pattern=text) for each in concerns for text in each.wider or [each.pattern])
    wider = tuple(dict.fromkeys(widest)) if any(each.wider for each in concerns) else ()
    return Verdict("ask", reason, rule, grants, wider, everywhere=not any(each.is_of_workspace for each in grants))


def strictest(verdicts: Sequence[Verdict]) -> Verdict:
    """One verdict on several writes that are made together."""
    if denial := next((each for each in verdicts if each.decision == "deny"), None):
        return denial
    asking = sorted(dict.fromkeys(each for each in verdicts if each.decision == "ask"), key=lambda x: not x.sensitive)
    if len(asking) < 2:
        return asking[0] if asking else ALLOW
    first, reasons = asking[0], list(dict.fromkeys(each.reason for each in asking))
    more = [N_("And {count} more.").format(count=len(reasons) - MAX_REASONS)] if reasons[MAX_REASONS:] else []
    reason = joined(" ", [*reasons[:MAX_REASONS], *more])
    grants = tuple(dict.fromkeys(grant for each in asking for grant in each.grants))
    if len(grants) > MAX_GRANTS or not all(each.grants for each in asking):
        return Verdict("ask", reason, first.rule, sensitive=first.sensitive)
    if first.sensitive:
        return Verdict("ask", reason, first.rule, grants, sensitive=True)
    widest = tuple(dict.fromkeys(grant for each in asking for grant in each.wider or each.grants))
    wider = widest if any(each.wider for each in asking) else ()
    return Verdict("ask", reason, _rule(grants), grants, wider, everywhere=all(each.everywhere for each in asking))


def _rule(grants: Sequence[Grant]) -> str:
    patterns: dict[str, list[str]] = {}
    for grant in grants:
        patterns.setdefault(grant.kind, []).append(grant.pattern)
    if not patterns.keys() <= set(RulePatterns.__struct_fields__):
        return FULL_MODE
    # A JSON string is a TOML string, but for this one character.
    keys = [
        f"{kind} = {json.dumps(texts, ensure_ascii=False)}".replace("\x7f", r"\u007f")
        for kind, texts in patterns.items()
    ]
    return f"rules.allow.{keys[0]}" if len(keys) == 1 else f"rules.allow = {{ {', '.join(keys)} }}"


@dataclass(frozen=True, slots=True)
class PathChecks:
    """What speaks against reading or writing one path, for file tools and commands alike."""

    places: Places
    allowed: RuleSet

    def secret(self, kind: str, path: str, spelled: str = "") -> Concern | None:
        """Only a rule that spells out a secret's name covers it: `~/**` does not reach `~/.ssh`."""
        is_secret = self.places.is_secret
        if not (is_secret(path) or (spelled and is_secret(spelled))):
            return None
        for rule in self.allowed.paths[kind]:
            if rule.covers(path) and (rule.as_path == path or is_secret(rule.as_path)):
                return None
        return self._concern(N_("{path} may hold secrets."), kind, path)._replace(sensitive=True)

    def code_later(self, path: str) -> Concern | None:
        if path in self.places.memory:
            return self._memory(path)
        if not self._runs_later(path):
            return None
        if any(rule.covers(path) and self._runs_later(rule.as_path) for rule in self.allowed.paths["write"]):
            return None
        concern = self._concern(N_("{path} can make code run later."), "write", path)
        return concern._replace(sensitive=True, grantable=False)

    def beyond(self, kind: str, path: str) -> Concern | None:
        places = self.places
        if any(within(path, root) for root in places.roots) or self.allowed.for_path(kind, path):
            return None
        if places.is_temp(path) or (kind == "read" and places.is_open(path)):
            return None
        if within(path, places.workspace):
            return self._concern(N_("{path} is in a workspace that holds the whole home folder."), kind, path)
        return self._concern(N_("{path} is outside the workspace."), kind, path)

    def change(self, path: str, *, by_file_tool: bool = False) -> Concern | None:
        if self.allowed.for_path("write", path):
            return None
        pattern = path_pattern(path, self.places)
        wider = (EVERY_EDIT,) if by_file_tool and pattern.startswith("./") else ()
        return Concern(N_("It changes {path}.").format(path=self._shown(path)), "write", pattern, wider=wider)

    def _memory(self, path: str) -> Concern | None:
        """A wide rule such as `~/**` does not reach it."""
        rules = (rule for rule in self.allowed.paths["write"] if rule.covers(path))
        if self.allowed.for_tool("memory") or any(x.as_path == path or self._runs_later(x.as_path) for x in rules):
            return None
        return self._concern(N_("{path} is memory, which later sessions follow."), "write", path)._replace(
            sensitive=True
        )

    def _runs_later(self, path: str) -> bool:
        # Git has more files that it obeys than `Places` lists, such as a rebase's list of commands.
        if self.places.runs_later(path) or "/.git/" in path.removeprefix(self.places.workspace).casefold():
            return True
        from yuuki_runtime.sandbox.run_later import used_by_git_hooks

        repository = repository_around(os.path.dirname(path))
        return bool(repository and any(within(path, used) for used in used_by_git_hooks(repository)))

    def _concern(self, reason: str, kind: str, path: str) -> Concern:
        # A pattern for a folder covers all in it, which for these is too much to give away with one answer.
        narrow = not within(self.places.user_home, path)
        return Concern(reason.format(path=self._shown(path)), kind, path_pattern(path, self.places), grantable=narrow)

    def _shown(self, path: str) -> str:
        return path.removeprefix(f"{self.places.workspace}/")
