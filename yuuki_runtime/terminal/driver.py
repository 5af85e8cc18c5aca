"""The terminal's input as events. Textual's parser takes an escape inside a paste for keys, so it never sees one."""

import codecs
import os
import select
import time
from collections.abc import Iterator

from textual import constants, events
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

POLL_SECONDS = 0.05
# No key is the start of a bracket, except Escape itself.
BRACKET_SECONDS = 1


class InputReader:
    def __init__(self) -> None:
        self._keys = XTermParser()
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._pasted: list[str] | None = None
        # What may be the start of a bracket, and how much of that has been given up on and passed on as keys.
        self._held, self._passed = "", 0
        self._read_at = 0.0

    def feed(self, data: bytes, now: float) -> Iterator[Message]:
        text, self._read_at = self._held + self._decode(data), now
        while True:
            bracket = BRACKETED_PASTE_START if self._pasted is None else BRACKETED_PASTE_END
            before, found, text = text.partition(bracket)
            if not found:
                size = next(size for size in reversed(range(len(bracket))) if before.endswith(bracket[:size]))
                before, self._held = before[: len(before) - size], bracket[:size]
            if self._pasted is not None:
                self._pasted.append(before)
            elif keys := before[self._passed :]:
                yield from self._keys.feed(keys)
            if before or found:
                self._passed = 0
            if not found:
                return
            if self._pasted is not None:
                yield events.Paste("".join(self._pasted).replace("\0", ""))
            self._pasted = [] if self._pasted is None else None

    def idle(self, now: float) -> Iterator[Message]:
        yield from self._keys.tick()
        waiting = self._held[self._passed :] if self._pasted is None else ""
        patience = BRACKET_SECONDS if self._held[1:] and not self._passed else constants.ESCAPE_DELAY
        if waiting and now - self._read_at >= patience:
            self._passed = len(self._held)
            if waiting.startswith("\x1b"):
                yield events.Key("escape", "\x1b")
            if keys := waiting.removeprefix("\x1b"):
                yield from self._keys.feed(keys)


class Driver(LinuxDriver):
    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        # Textual asks for all text as key codes, and then cannot read the long code of an input method's phrase.
        # This keeps only the flag that tells Shift+Enter from Enter.
        self.write("\x1b[=1;1u")

    def run_input_thread(self) -> None:
        reader = InputReader()
        while not self.exit_event.is_set():
            if not select.select([self.fileno], [], [], POLL_SECONDS)[0]:
                messages = reader.idle(time.monotonic())
            elif data := os.read(self.fileno, 4096):
                messages = reader.feed(data, time.monotonic())
            else:
                return
            for message in messages:
                self.process_message(message)
