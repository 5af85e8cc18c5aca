"""The approvals and questions of `yuuki run`, on a terminal."""

import os
import termios
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import msgspec

from yuuki_runtime.cli.process import note, set_after_prompt
from yuuki_runtime.cli.wording import plain_answer
from yuuki_runtime.client.blocking import BlockingClient, Event
from yuuki_runtime.language import N_, _
from yuuki_runtime.protocol.records import Approval
from yuuki_runtime.protocol.wording import (
    SCOPES,
    access_lines,
    answer_meant,
    grants_in_words,
    risk_in_words,
    where_it_runs,
)
from yuuki_runtime.system.text import revealed, without_crlf

_SCOPES = {
    "y": "once",
    **dict.fromkeys(("s", "session"), "session"),
    **dict.fromkeys(("p", "project"), "project"),
    **dict.fromkeys(("u", "user"), "user"),
}
_WIDER = {"w": "session", "ws": "session", "wp": "project", "wu": "user"}
_ELSEWHERE = {
    "allowed": N_("Allowed from elsewhere."),
    "denied": N_("Denied from elsewhere."),
    **dict.fromkeys(("answered", "dismissed"), N_("Answered from elsewhere.")),
}


def _legend(keys: dict[str, str], scopes: Iterable[str]) -> str:
    """The first of the `keys` for each scope, with its meaning."""
    first = {scope: key for key, scope in reversed(keys.items())}
    return "  " + _("; ").join(f"{first[scope]} = {_(SCOPES[scope])}" for scope in scopes)


class KeyboardAsker:
    """While it `is_asking`, its owner calls `read` when the keyboard has a line."""

    def __init__(self, client: BlockingClient, keyboard: int) -> None:
        self._client = client
        self._keyboard = keyboard
        self._take: Callable[[str], None] | None = None

    def fileno(self) -> int:
        return self._keyboard

    @property
    def is_asking(self) -> bool:
        return self._take is not None

    def settle(self, asked: Event) -> None:
        """Takes back a question that is still on the screen."""
        was_asking, self._take = self.is_asking, None
        if was_asking and (said := _ELSEWHERE.get(asked["status"])):
            # Half an answer would otherwise go to the shell.
            self._discard_typed()
            note(_(said))

    def ask(self, asked: Event) -> None:
        if asked["type"] == "question":
            choices = "".join(f"  {number}. {choice}\n" for number, choice in enumerate(asked["choices"], 1))
            self._prompt(f"\n{asked['text']}\n{choices}" + _("Answer: "), partial(self._answer, asked))
        else:
            subject = next(field for field in ("command", "diff", "url", "text", "path", "reason") if asked.get(field))
            shown = self._client.whole_field(asked, subject)
            lines = ["", (without_crlf(shown) if subject == "diff" else shown).rstrip("\n"), ""]
            approval = msgspec.convert(asked, Approval)
            lines += filter(None, [approval.url if subject == "command" else "", *access_lines(approval.access)])
            lines += [where_it_runs(approval)] if approval.command and approval.url else []
            lines += [risk_in_words(approval.risk)] if approval.risk else []
            lasting = [scope for scope in approval.scopes if scope != "once"]
            if lasting:
                lines.append(_("Allow from now on: {grants}").format(grants=grants_in_words(approval.grants)))
                lines.append(_legend(_SCOPES, lasting))
            if approval.wider:
                lines.append(_("Allow more widely: {wider}").format(wider=grants_in_words(approval.wider)))
                lines.append(_legend(_WIDER, lasting))
            question = _("{reason} Allow? [y = once, n or Enter = no, or say why not] ")
            lines.append(question.format(reason=asked["reason"]))
            self._prompt("\n".join(lines), partial(self._decide, asked))

    def _prompt(self, text: str, take: Callable[[str], None]) -> None:
        # What was typed before the question appeared is no answer to it.
        self._discard_typed()
        note(revealed(text), end="")
        set_after_prompt(True)
        self._take = take

    def _discard_typed(self) -> None:
        with suppress(termios.error):
            termios.tcflush(self._keyboard, termios.TCIFLUSH)

    def read(self) -> None:
        take, self._take = self._take, None
        assert take
        try:
            typed = os.read(self._keyboard, 4096)
        except OSError:
            typed = b""
        if typed.endswith(b"\n"):
            set_after_prompt(False)
        if typed:
            take(typed.decode(errors="replace").strip())
        else:
            self._client.send("bootstrap", attended=False)

    def _decide(self, approval: Event, typed: str) -> None:
        key = plain_answer(typed)
        wide = _WIDER.get(key)
        scope = wide or _SCOPES.get(key)
        if scope and (scope not in approval["scopes"] or (wide and "wider" not in approval)):
            self._prompt(_("That is not on offer here. Allow? [y/N] "), partial(self._decide, approval))
            return
        why = None if scope or key in ("", "n") else typed
        answer = {"allow": bool(scope), "scope": scope, "wider": bool(wide), "note": why}
        self._client.send("approval.respond", approvalId=approval["id"], **answer)

    def _answer(self, question: Event, typed: str) -> None:
        answer = answer_meant(question["choices"], typed)
        self._client.send("question.respond", questionId=question["id"], answer=answer or None)
