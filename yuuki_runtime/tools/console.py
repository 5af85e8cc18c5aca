"""A running command as the model meets it: its readable output, its terminal, and when it has had its say."""

import math
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from yuuki_runtime.protocol.needs import RunCommand
from yuuki_runtime.system.processes import Child
from yuuki_runtime.system.pseudo_terminal import PseudoTerminal
from yuuki_runtime.system.supervisor import read_proc
from yuuki_runtime.system.terminal_text import TerminalText

TAIL_CHARACTERS = 16_000
# A bar is shown after this long, and then ever more rarely, since each frame that is shown stays in the record.
FIRST_FRAME_SECONDS, RAREST_FRAME_SECONDS = 2.0, 60.0
POLL_SECONDS = 0.025
# The silence after which a prompt, or an open port, is believed.
READY_SECONDS = 0.1
_PROMPT = re.compile(r"(?:[>:?$#)\]：？❯›»]|(?<!\d)%) *\Z|\A\.\.\. +\Z|\A\? ")


class Console:
    def __init__(self, need: RunCommand, *, sandboxed: bool, has_terminal: bool) -> None:
        self.need, self.sandboxed, self.has_terminal = need, sandboxed, has_terminal
        # These two are set while it runs.
        self.terminal: PseudoTerminal | None = None
        self.child: Child | None = None
        self.has_ended = False
        self.tail = ""
        # The end of the output that the model has not been given.
        self.unread = ""
        # Typed lines that ended in a backslash, and so are one command with the next.
        self.continued = ""
        self._text = TerminalText(is_terminal=has_terminal)
        self._emit: Callable[[str], None] = lambda text: None
        self._heard_at = self._typed_at = -math.inf
        self._frame_due, self._frame_seconds = math.inf, FIRST_FRAME_SECONDS

    async def relay(
        self, child: Child, emit: Callable[[str], None], before_output: Callable[[], Awaitable[None]] | None
    ) -> None:
        """Until the output ends. It can be called again after a cancel."""
        self.child, self._emit = child, emit
        while True:
            with anyio.CancelScope(deadline=self._frame_due) as waiting:
                data = await child.read()
            if before_output and not waiting.cancelled_caught and data:
                with anyio.CancelScope(shield=True):
                    await before_output()
            now = anyio.current_time()
            if not waiting.cancelled_caught:
                self._heard_at = now
                self._pass_on(self._text.feed(data))
                if not data:
                    return
            if now >= self._frame_due:
                self._frame_seconds = min(2 * self._frame_seconds, RAREST_FRAME_SECONDS)
                self.flush()
            self._frame_due = min(self._frame_due, now + self._frame_seconds) if self._text.is_holding else math.inf

    def flush(self) -> None:
        self._pass_on(self._text.flush())

    def _pass_on(self, text: str) -> None:
        if text:
            self._emit(text)
            self.tail = (self.tail + text[-TAIL_CHARACTERS:])[-TAIL_CHARACTERS:]
            self.unread = (self.unread + text[-TAIL_CHARACTERS:])[-TAIL_CHARACTERS:]

    async def type(self, data: bytes) -> None:
        self._typed_at = anyio.current_time()
        if self.terminal:
            await self.terminal.write(data)

    @property
    def is_prompting(self) -> bool:
        answered = self.terminal and self._heard_at > self._typed_at and not self.terminal.has_unread_input
        return bool(answered and _PROMPT.search(self._text.line[-500:]))

    async def settle(
        self, seconds: float, *, quiet: float = math.inf, until: str = "", or_listening: bool = False
    ) -> None:
        """Waits until it ends, prompts or prints `until`, or has said something and then been `quiet` for so long."""
        with anyio.move_on_after(seconds):
            while not (self.has_ended or (until and (until in self.unread or until in self._text.line))):
                last = max(self._heard_at, self._typed_at)
                silence = anyio.current_time() - last
                if quiet <= silence < math.inf:
                    return
                if silence >= READY_SECONDS and (self.is_prompting or (or_listening and await self._listens())):
                    return
                await anyio.sleep(POLL_SECONDS)

    async def _listens(self) -> bool:
        """Only Linux tells this cheaply."""
        if not (self.child and os.path.isdir("/proc/self/net")):
            return False
        return await anyio.to_thread.run_sync(_any_listens, await self.child.tree())


def _any_listens(pids: list[int]) -> bool:
    for pid in pids:
        with suppress(OSError):
            held = {os.readlink(entry.path) for entry in list(os.scandir(f"/proc/{pid}/fd")) if os.path.exists(entry)}
            if any(name.startswith("socket:") for name in held):
                rows = map(str.split, (read_proc(f"{pid}/net/tcp") + read_proc(f"{pid}/net/tcp6")).splitlines())
                if any(row[3] == "0A" and f"socket:[{row[9]}]" in held for row in rows):
                    return True
    return False
