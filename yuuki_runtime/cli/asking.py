"""Approvals and questions on a terminal."""

import asyncio
import os
import termios
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from yuuki_runtime.cli.report import note
from yuuki_runtime.client.embedded import EmbeddedClient, Event
from yuuki_runtime.system.text import revealed, without_crlf

_SCOPES = {
    **dict.fromkeys(("y", "yes", "ok", "ｙ", "是", "好", "允许"), "once"),
    **dict.fromkeys(("s", "session"), "session"),
    **dict.fromkeys(("p", "project"), "project"),
}
_PLAIN_NO = ("", "n", "no", "否", "不")


class Asker:
    def __init__(self, client: EmbeddedClient, keyboard: int) -> None:
        self._client = client
        self._keyboard = keyboard

    @classmethod
    def at_terminal(cls, client: EmbeddedClient) -> "Asker | None":
        """None if nobody would see the question. Stdin may be a pipe that carries the prompt."""
        with suppress(OSError):
            if os.isatty(2):
                keyboard = 0 if os.isatty(0) else os.open(os.ttyname(2), os.O_RDONLY | os.O_NOCTTY)
                return cls(client, keyboard)
        return None

    async def consider(self, asked: Event) -> None:
        if asked["status"] != "pending":
            asyncio.get_running_loop().remove_reader(self._keyboard)
        elif asked["type"] == "question":
            choices = "".join(f"  {number}. {choice}\n" for number, choice in enumerate(asked["choices"], 1))
            self._prompt(f"\n{asked['text']}\n{choices}Answer: ", partial(self._answer, asked))
        else:
            subject = next(field for field in ("command", "diff", "url", "text", "path", "reason") if asked.get(field))
            shown = await self._client.whole_field(asked, subject)
            lines = ["", (without_crlf(shown) if subject == "diff" else shown).rstrip("\n"), ""]
            if risk := asked.get("risk"):
                lines.append(f"A model rates the risk {risk['level']}: {risk['reason']}")
            lines += [f"{scope[0]} allows {grant}" for scope, grant in asked["scopes"].items() if scope != "once"]
            keys = "y/s/p/N" if len(asked["scopes"]) > 1 else "y/N"
            lines.append(f"{asked['reason']} Allow? [{keys}, or say why not] ")
            self._prompt("\n".join(lines), partial(self._decide, asked))

    def _prompt(self, text: str, take: Callable[[str], None]) -> None:
        # What was typed before the question appeared is no answer to it.
        with suppress(termios.error):
            termios.tcflush(self._keyboard, termios.TCIFLUSH)
        note(revealed(text), end="")
        asyncio.get_running_loop().add_reader(self._keyboard, self._read, take)

    def _read(self, take: Callable[[str], None]) -> None:
        asyncio.get_running_loop().remove_reader(self._keyboard)
        try:
            typed = os.read(self._keyboard, 4096)
        except OSError:
            typed = b""
        if typed:
            take(typed.decode(errors="replace").strip())
        else:
            self._client.send("bootstrap", attended=False)

    def _decide(self, approval: Event, typed: str) -> None:
        scope = _SCOPES.get(typed.lower())
        if scope and scope not in approval["scopes"]:
            self._prompt("That is not on offer here. Allow? [y/N] ", partial(self._decide, approval))
            return
        why = None if scope or typed.lower() in _PLAIN_NO else typed
        self._client.send("approval.respond", approvalId=approval["id"], allow=bool(scope), scope=scope, note=why)

    def _answer(self, question: Event, typed: str) -> None:
        numbered = {str(number): choice for number, choice in enumerate(question["choices"], 1)}
        self._client.send("question.respond", questionId=question["id"], answer=numbered.get(typed, typed) or None)
