"""Approvals, questions, rewinds, modes and levels of reasoning in words."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import asdict, replace

from yuuki_runtime.language import N_, _, ngettext, translated
from yuuki_runtime.protocol.records import EVERY_EDIT, Access, Approval, ApprovalWords, Grant, Question, Risk
from yuuki_runtime.protocol.results import Alternative, Rewound
from yuuki_runtime.protocol.values import word

Asked = TypeVar("Asked", bound=Approval | Question)
YES, NO = N_("Yes"), N_("No")

MODES = {
    "plan": Alternative(N_("Plan"), N_("Reads and plans. Changes nothing.")),
    "ask": Alternative(N_("Ask"), N_("Asks before edits, and commands that change things.")),
    "auto": Alternative(N_("Auto"), N_("Edits freely, and runs commands in the sandbox.")),
    "full": Alternative(N_("Full access"), N_("Never asks. Commands run with all your rights.")),
}
REASONING_LEVELS = {
    "default": Alternative(N_("Default"), N_("As the settings say, or else the provider.")),
    "off": Alternative(N_("Off"), N_("Answers at once, where the model can.")),
    "low": Alternative(N_("Low"), N_("Quick, for small changes.")),
    "medium": Alternative(N_("Medium"), N_("For everyday work.")),
    "high": Alternative(N_("High"), N_("For hard problems. Slower, and costs more.")),
    "max": Alternative(N_("Max"), N_("As much as the model allows.")),
}
SCOPES = {
    "once": N_("once"),
    "session": N_("for the session"),
    "project": N_("for the project"),
    "user": N_("in every workspace"),
}
_RISKS = {"low": N_("low"), "medium": N_("medium"), "high": N_("high")}
_KINDS = {
    "command": "{}",
    "unsandboxed": N_("{}, outside the sandbox"),
    "read": N_("reading {}"),
    "write": N_("changing {}"),
    "fetch": N_("connecting to {}"),
    "tool": N_("the tool {}"),
}


def as_shown(asked: Asked) -> Asked:
    """With its hidden characters as the runtime spells them."""
    fields = asdict(asked.shown) if asked.shown else {}
    # These are the values of an answer, which must stay exact.
    exact = "choices", "scopes"
    return replace(asked, **{name: value for name, value in fields.items() if value is not None and name not in exact})


def approval_words(approval: Approval, redact: Callable[[str], str]) -> ApprovalWords:
    def worded(grants: Sequence[Grant]) -> str:
        # Before a command is cut to its first line, since nothing could redact the half of a secret.
        return grants_in_words([replace(grant, pattern=redact(grant.pattern)) for grant in grants])

    shown = as_shown(approval)
    return ApprovalWords(
        grants=worded(shown.grants),
        wider=worded(shown.wider),
        access=access_lines(shown.access),
        place=where_it_runs(shown),
        risk=risk_in_words(shown.risk) if shown.risk else "",
    )


def approval_ending(approval: Approval) -> str:
    text, words = word(approval.status).capitalize(), approval.words or ApprovalWords()
    if approval.scope:
        text = _("{decision} {scope}").format(decision=text, scope=translated(SCOPES[approval.scope]))
    if approval.scope not in (None, "once") and (granted := words.wider if approval.widened else words.grants):
        text += _(": ") + granted
    if approval.unattended:
        text = _("{what}, {detail}").format(what=text, detail=_("with no person's answer"))
    return text


def preview_summary(preview: Rewound, *, chat: bool) -> str:
    files = len(preview.restored) + len(preview.removed)
    if preview.omitted:
        going = _("{count:,} files or more would go back.")
    else:
        going = ngettext("{count:,} file would go back.", "{count:,} files would go back.", files)
    facts = [going.format(count=files) if files else _("No file would change.")]
    if chat:
        count = preview.records_removed
        text = ngettext("{count:,} record would leave the chat.", "{count:,} records would leave the chat.", count)
        facts.append(text.format(count=count))
    if preview.records_restored:
        facts.append(_("{count:,} would return.").format(count=preview.records_restored))
    return " ".join(facts)


def answer_meant(choices: Sequence[str], typed: str) -> str:
    """A number stands for that choice, also in the wide digits of an input method."""
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    return numbered.get(unicodedata.normalize("NFKC", typed).strip(), typed)


def spellings_of(*choices: str) -> set[str]:
    """A host answers with a choice as it was shown, and a program may answer in English."""
    return {*choices, *map(translated, choices)}


def agrees(answer: str | None, *besides_yes: str) -> bool:
    return (answer or "").strip().lower() in ("y", *map(str.lower, spellings_of(YES, *besides_yes)))


def risk_in_words(risk: Risk) -> str:
    level = translated(_RISKS.get(risk.level, risk.level))
    return _("A model rates the risk {level}: {reason}").format(level=level, reason=risk.reason)


def grants_in_words(grants: Sequence[Grant]) -> str:
    return _("; ").join(map(_in_words, grants))


def _in_words(grant: Grant) -> str:
    if (grant.kind, grant.pattern) == ("write", EVERY_EDIT):
        return _("every edit in the workspace")
    if grant.kind == "fetch" and (site := grant.pattern.removeprefix("private:")) != grant.pattern:
        return _("connecting to {site} (local)").format(site=site)
    # The approval shows the whole command already.
    first, more, _unused = grant.pattern.partition("\n") if grant.kind == "command" else (grant.pattern, "", "")
    return translated(_KINDS.get(grant.kind, "{1} {0}")).format(f"{first}…" if more else first, grant.kind)


def access_lines(access: Access | None) -> list[str]:
    asked = {_("Connect to"): access.hosts, _("Read"): access.read, _("Write"): access.write} if access else {}
    return [f"{verb} {each}" for verb, things in asked.items() for each in things]


def where_it_runs(approval: Approval) -> str:
    if approval.command is None:
        return ""
    if approval.url:
        return _("The command is running in the sandbox, and waits for your answer.")
    if approval.sandboxed:
        return _("It would run in the sandbox.")
    return _("It would run outside the sandbox.") if approval.leaves_sandbox else _("It would run with your rights.")
