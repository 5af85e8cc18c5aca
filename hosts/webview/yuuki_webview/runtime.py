"""A child that speaks the protocol on stdio. It outlives the pages that listen to it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from subprocess import PIPE, Popen, TimeoutExpired
from threading import Lock, Thread
from typing import IO

LINE_BYTES = 2**20
LAST_WORDS_BYTES = 2000
LAST_WORDS_SECONDS = 1
# Longer than a runtime takes to end its runs and commands.
STOP_SECONDS = 6

# Gets ("lines", a list of them), and at last ("end", the cause). It may block, which slows the reading.
Listener = Callable[[str, object], None]


class Runtime:
    def __init__(self, command: list[str], env: dict[str, str], listener: Listener) -> None:
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env)
        self._listener = listener
        self._ended = False
        self._handover = Lock()
        self._outbox: SimpleQueue[str | None] = SimpleQueue()
        self._last_words = self._fault = b""
        _start(self._write)
        _start(self._watch, _start(self._read), _start(self._read_errors))

    def hand_to(self, listener: Listener) -> bool:
        """False if it has ended."""
        with self._handover:
            if not self._ended:
                self._listener = listener
            return not self._ended

    def send(self, line: str) -> None:
        self._outbox.put(line)

    def stop(self) -> None:
        self.send('{"op":"shutdown"}')
        self._outbox.put(None)
        # It exits only once its output is read, and the reader may be waiting for a window that has gone.
        _start(lambda: all(_chunks(self._process.stdout)))
        for insist in self._process.terminate, self._process.kill:
            with suppress(TimeoutExpired):
                self._process.wait(STOP_SECONDS)
            insist()
        self._process.wait()

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as stdin:
            while (line := self._outbox.get()) is not None:
                stdin.write(f"{line}\n".encode(errors="replace"))
                stdin.flush()

    def _read(self) -> None:
        partial = b""
        for chunk in _chunks(self._process.stdout):
            *lines, partial = (partial + chunk).split(b"\n")
            if lines:
                self._listener("lines", [line.decode(errors="replace") for line in lines])
            if len(partial) > LINE_BYTES:
                self._fault = b"It sent a line of over 1 MiB. "
                return self._process.kill()
        return None

    def _read_errors(self) -> None:
        for chunk in _chunks(self._process.stderr):
            self._last_words = (self._last_words + chunk)[-LAST_WORDS_BYTES:]
            with suppress(OSError):
                os.write(sys.stderr.fileno(), chunk)

    def _watch(self, *readers: Thread) -> None:
        status = self._process.wait()
        self._outbox.put(None)
        for reader in readers:
            # Not for ever: a process that it started may have inherited the pipes.
            reader.join(LAST_WORDS_SECONDS)
        with self._handover:
            self._ended = True
        ending = f"The runtime exited with status {status}." if status >= 0 else f"Signal {-status} killed the runtime."
        self._listener("end", f"{ending} {(self._fault + self._last_words).decode(errors='replace')}".strip())


def _chunks(pipe: IO[bytes] | None) -> Iterator[bytes]:
    assert pipe
    return iter(lambda: os.read(pipe.fileno(), LINE_BYTES), b"")


def _start(work: Callable[..., object], *arguments: object) -> Thread:
    thread = Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
