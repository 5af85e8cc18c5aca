"""Keeps one daemon busy with hosts that come and go, and prints what it holds at rest after each period.

Each host has a workspace of its own, takes the socket, HTTP or a WebSocket, and uses features at random. Half are
killed in mid-run. No session is deleted to make room.
"""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.benchmarks.features.lines import DAEMON, SERVE
from tests.benchmarks.features.scene import LINE, Checkout, Scene, Size, WebSocket
from tests.benchmarks.peers import system
from tests.benchmarks.peers.frames import Step
from tests.benchmarks.peers.host import PeerError
from tests.benchmarks.peers.mock_model import Mock
from tests.benchmarks.peers.table import markdown
from tests.benchmarks.peers.transports import Connect, Http
from tests.benchmarks.peers.yuuki import make_repository

SIZE = Size(sessions=20, records=2000, runs=1, files=40, lines=200)
# These would change what the other hosts work with, or need the command line.
LEFT_OUT = "`key.", "`provider.", "settings.save", "session.import", "`update", "speech"
LINES = {title: line for title, line in (SERVE | DAEMON).items() if not any(word in title for word in LEFT_OUT)}
LINES_PER_VISIT = 6
REST_SECONDS = 15


class SharedMock(Mock):
    _turn = threading.Lock()

    def _ask(self, **command):
        with self._turn:
            return super()._ask(**command)


class Visit(Scene):
    def __init__(self, first: Scene, folder: Path, transport: type[Connect]) -> None:
        self.mock, self.size, self.text, self.long, self.used = first.mock, SIZE, first.text, first.long, set()

        class Client(transport, Checkout):
            def configure(self, resume):
                return [], first.host.env

            def prepare(self, argv):
                self._daemon_pid = 0
                return self.through()

        self.host = Client(folder, self.mock.url)
        make_repository(self.host.work, SIZE.files)
        (self.host.work / "text.txt").write_text(LINE * SIZE.lines)
        self.host.start()


def visit(first: Scene, number: int, pause: float) -> Counter[str]:
    chance, tally = random.Random(number), Counter(hosts=1)
    scene = Visit(first, first.host.home / f"host{number}", chance.choice([Connect, Connect, Http, WebSocket]))
    for title in chance.sample([*LINES], LINES_PER_VISIT):
        try:
            LINES[title](scene)
            tally["features"] += 1
        except (PeerError, TimeoutError) as error:
            print(title, error, file=sys.stderr)
            tally["failed"] += 1
        time.sleep(pause)
    if killed := chance.random() < 0.5:
        scene.begin(Step(100, rate=50), until=("message", "streaming"))
        scene.host.process.kill()
    scene.host.stop(grace=0 if killed else 10)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--periods", type=int, default=12)
    parser.add_argument("--hosts", type=int, default=8, help="at once")
    parser.add_argument("--pause", type=float, default=2, help="seconds between a host's features")
    args = parser.parse_args()
    system.isolate()
    home, mock, load = Path(tempfile.mkdtemp()).resolve(), SharedMock(), psutil.getloadavg()[0]
    try:
        first = Scene(home, mock, SIZE)
        first.ask("settings.save", settings={name: {"stop_after": REST_SECONDS / 3} for name in ("mcp", "lsp")})
        first.host.stop(grace=10)
        first.cli("daemon", "start", "--http", "0")
        daemon = next(x for x in psutil.Process().children() if x.pid != mock.process.pid and x.status() != "zombie")
        numbers, total, rows, began = itertools.count(), Counter(), [], time.monotonic()

        def visits(until: float) -> Counter[str]:
            tally = Counter()
            while time.monotonic() < until:
                tally += visit(first, next(numbers), args.pause)
            return tally

        for period in range(1, args.periods + 1):
            end = began + 60 * args.minutes * period / args.periods
            with ThreadPoolExecutor(args.hosts) as pool:
                total += sum(pool.map(visits, [end - REST_SECONDS] * args.hosts), Counter())
            time.sleep(REST_SECONDS)
            # The system may drop mapped files' pages, which would hide growth in the rest.
            sizes = (memory := daemon.memory_info()).rss / 2**20, (memory.rss - memory.shared) / 2**20
            held = *sizes, daemon.num_fds(), daemon.num_threads(), len(daemon.children(True))
            rows.append([str(round((time.monotonic() - began) / 60)), total["hosts"], total["features"], *held])
            print(*rows[-1], file=sys.stderr, flush=True)
        print(system.machine(load), f"Features that failed: {total['failed']}.\n")
        columns = "RSS (MiB)", "Without mapped files", "Descriptors", "Threads", "Children"
        print(markdown(["Minute", "Hosts", "Features used", *columns], rows))
        return bool(total["failed"])
    finally:
        system.reap(keep=mock.process.pid)
        mock.close()
        shutil.rmtree(home)


if __name__ == "__main__":
    sys.exit(main())
