"""Recordings in other people's tests. The runtime runs in a process of its own, apart from their event loop."""

import itertools
import json
import os
import queue
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

Json = dict[str, Any]
StrPath = str | os.PathLike[str]

_YUUKI = (sys.executable, "-m", "yuuki_runtime")
PATIENCE_SECONDS = 30


class Replays:
    def __init__(self, folder: Path, *, update: bool = False) -> None:
        self._folder, self._update = folder, update
        self._hosts = ExitStack()

    def check(self, path: StrPath) -> None:
        """Fails with the first difference."""
        __tracebackhide__ = True
        command = [*_YUUKI, "replay", *(["--update"] if self._update else []), str(self._folder / path)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
        if done.returncode:
            raise AssertionError(done.stdout + done.stderr)

    def command(self, path: StrPath, *, strict: bool = True, pace: str = "instant") -> list[str]:
        """What a host under test starts in place of `yuuki serve`."""
        return [*_YUUKI, "serve", "--replay", str(self._folder / path), "--pace", pace, *(["--strict"] * strict)]

    def serve(self, path: StrPath, *, strict: bool = True, pace: str = "instant") -> "ReplayHost":
        return self._hosts.enter_context(closing(ReplayHost(self.command(path, strict=strict, pace=pace))))

    def close(self) -> None:
        self._hosts.close()


class ReplayHost:
    """`lines` is what has been read so far, and `view` the records that they add up to."""

    def __init__(self, command: list[str]) -> None:
        self.lines: list[Json] = []
        self.view: dict[str, Json] = {}
        self._ids = itertools.count(1)
        self._returned: set[int] = set()
        self._arrived: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def request(self, op: str, **fields: Any) -> Json:
        """The result of a command. Fails if it is refused."""
        __tracebackhide__ = True
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(
                json.dumps({"op": op, **fields, "id": (sent := next(self._ids))}).encode() + b"\n"
            )
            self._process.stdin.flush()
        answer = self.until(id=sent)
        if answer["type"] == "error":
            raise AssertionError(f"{op} was refused: {answer['message']}")
        return dict(answer["result"])

    def until(self, **fields: Any) -> Json:
        """The first line with these fields, past or future, that has not been returned before."""
        __tracebackhide__ = True
        for index in itertools.count():
            if index == len(self.lines) and not self._take():
                break
            if index not in self._returned and fields.items() <= self.lines[index].items():
                self._returned.add(index)
                return self.lines[index]
        ended = "" if self._process.poll() is None else " The runtime has exited; its stderr says why."
        raise AssertionError("\n".join([f"No line has {fields}.{ended} The last ones:", *map(str, self.lines[-5:])]))

    def close(self) -> None:
        self._process.terminate()
        self._reader.join()
        with suppress(BrokenPipeError), self._process:
            pass

    def _take(self) -> bool:
        try:
            data = self._arrived.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            return False
        if not data.endswith(b"\n"):
            self._arrived.put(b"")
            self._process.wait()
            return False
        self.lines.append(line := json.loads(data))
        if "seq" in line:
            self.view[line["id"]] = dict(line)
        elif line["type"] == "delta":
            self.view[line["id"]][line["field"]] += line["text"]
        return True

    def _read(self) -> None:
        for data in itertools.chain(self._process.stdout or (), [b""]):
            self._arrived.put(data)
