"""The reasons to ask about a call, and the one verdict that they add up to."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from yuuki_runtime.config.settings import Patterns
from yuuki_runtime.policy.rules.book import Rule
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.needs import Verdict
from yuuki_runtime.protocol.records import Grant

ALLOW = Verdict("allow")
FULL_MODE = 'mode = "full"'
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
    # What to do, if not even `full` mode would settle it.
    remedy: str = ""


def asked_by(rule: Rule) -> Concern:
    if rule.file and not rule.written:
        reason = f"{rule.file} cannot be read, and may have a rule against this."
        return Concern(reason, sensitive=True, remedy=f"Fix {rule.file}.")
    remedy = f"Take the rule {rule} out, or answer at a terminal." if rule.file else ""
    return Concern(f"The rule {rule} says to ask.", sensitive=True, remedy=remedy)


def denied_by(rule: Rule) -> Verdict:
    return Verdict("deny", well_formed(f"The rule {rule} forbids it. Do not look for a way around that."))


def changes_rules(path: str) -> Concern:
    return Concern(f"It may change the deny and ask rules in {path}.", sensitive=True, remedy=f"Edit {path} yourself.")


def brief(reason: str) -> str:
    return well_formed(reason if len(reason) <= MAX_REASON_CHARACTERS else reason[:MAX_REASON_CHARACTERS] + "…")


def verdict_on(concerns: Sequence[Concern]) -> Verdict:
    if not concerns:
        return ALLOW
    reasons = list(dict.fromkeys(each.reason for each in sorted(concerns, key=lambda each: not each.sensitive)))
    more = [f"And {len(reasons) - MAX_REASONS} more."] if reasons[MAX_REASONS:] else []
    grants = tuple(dict.fromkeys(Grant(kind=each.kind, pattern=each.pattern) for each in concerns))
    writable = len(grants) <= MAX_GRANTS and all(
        grant.kind and len(grant.pattern) <= MAX_GRANT_CHARACTERS and well_formed(grant.pattern) == grant.pattern
        for grant in grants
    )
    remedy = next((f"# {' '.join(each.remedy.split())}" for each in concerns if each.remedy), "")
    return Verdict(
        "ask",
        " ".join([*map(brief, reasons[:MAX_REASONS]), *more]),
        remedy or (_rule(grants) if writable else FULL_MODE),
        grants if writable and all(each.grantable for each in concerns) else (),
        sensitive=any(each.sensitive for each in concerns),
    )


def _rule(grants: Sequence[Grant]) -> str:
    patterns: dict[str, list[str]] = {}
    for grant in grants:
        patterns.setdefault(grant.kind, []).append(grant.pattern)
    if not patterns.keys() <= set(Patterns.__struct_fields__):
        return FULL_MODE
    # A JSON string is a TOML string, but for this one character.
    keys = [
        f"{kind} = {json.dumps(texts, ensure_ascii=False)}".replace("\x7f", r"\u007f")
        for kind, texts in patterns.items()
    ]
    return f"rules.allow.{keys[0]}" if len(keys) == 1 else f"rules.allow = {{ {', '.join(keys)} }}"
