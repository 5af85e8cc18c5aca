"""Key to paint in the terminal UI, through a pty, under load: `python -m tests.benchmarks.terminal`.

Each key is a Chinese character that is nowhere else on the screen, so its bytes in the output are its paint.
"""

import contextlib
import os
import random
import select
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.cli import Cli
from tests.support.home import YUUKI, Home

RECORDS = 10_000
KEYS = 300
STARTS = 5
P95_LIMIT_MS = 50


class Screen:
    def __init__(self, terminal):
        self.terminal, self._fd = terminal, terminal._master

    def after(self, keys, text):
        """Milliseconds from typing `keys` until `text` is written."""
        began, tail = time.perf_counter(), b""
        os.write(self._fd, keys.encode())
        while text.encode() not in tail:
            assert time.perf_counter() - began < 120, f"{text!r} never appeared"
            tail = tail[-100:] + self._read(1)
        return (time.perf_counter() - began) * 1000

    def watch(self, seconds):
        deadline, seen = time.perf_counter() + seconds, b""
        while (left := deadline - time.perf_counter()) > 0:
            seen += self._read(left)
        return seen

    def close(self):
        self.terminal.process.terminate()
        self.terminal.wait()

    def _read(self, seconds):
        return os.read(self._fd, 1 << 16) if select.select([self._fd], [], [], seconds)[0] else b""


def megabytes(process):
    return f"{process.memory_info().rss / 2**20:.0f} MiB"


def measure_start(cli):
    times = []
    for _ in range(STARTS):
        began = time.perf_counter()
        with contextlib.closing(Screen(cli.on_terminal())) as screen:
            screen.after("", "sk anything")
            times.append((time.perf_counter() - began) * 1000)
            screen.watch(0.5)
            ui = psutil.Process(screen.terminal.process.pid)
            memory = f"UI {megabytes(ui)}, runtime {megabytes(ui.children()[0])}"
    print(f"start to prompt: median {statistics.median(times):.0f} ms of {STARTS}; resident: {memory}")


def measure_typing(cli):
    terminal = cli.on_terminal("--continue", "--", *YUUKI, "serve", "--load", str(RECORDS))
    with contextlib.closing(Screen(terminal)) as screen:
        screen.after("", "Working")
        print(f"loading all {RECORDS:,} records: {screen.after(chr(27) + '[H', 'Do step 1.'):.0f} ms")
        screen.after("\x1b[F", "Step ")
        ui, times, streamed = psutil.Process(terminal.process.pid), [], 0
        ui.cpu_percent()
        for number in range(KEYS):
            key = chr(0x8000 + number)
            times.append(screen.after(key, key))
            streamed += b"check " in screen.watch(random.uniform(0.03, 0.12))
        assert streamed > KEYS / 4, "the transcript stood still"
        cuts = statistics.quantiles(times, n=100)
        print(f"key to paint, {KEYS} keys: p50 {cuts[49]:.1f}, p95 {cuts[94]:.1f}, max {max(times):.1f} ms")
        print(f"meanwhile: UI {megabytes(ui)} and {ui.cpu_percent():.0f}% of a core; load {os.getloadavg()[0]:.1f}")
    return cuts[94]


def main():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        with contextlib.closing(Cli(Home(root, "http://127.0.0.1:9/v1"), root)) as cli:
            measure_start(cli)
            if measure_typing(cli) >= P95_LIMIT_MS:
                raise SystemExit(f"p95 is not under {P95_LIMIT_MS} ms")


if __name__ == "__main__":
    main()
