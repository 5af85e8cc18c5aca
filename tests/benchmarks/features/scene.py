"""A store, a git workspace and a running `yuuki serve` of one size, with the ways to time something in them."""

import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tests.benchmarks.peers.frames import Step
from tests.benchmarks.peers.host import Json, PeerError
from tests.benchmarks.peers.mock_model import Mock
from tests.benchmarks.peers.transports import Http
from tests.benchmarks.peers.workloads import ms
from tests.benchmarks.peers.yuuki import Yuuki, make_repository
from tests.support.large_store import fill

LINE = '- **重试** `user_id=42`: "登录失败", see log\n'
TY = Path(sys.executable).with_name("ty")


class Size(NamedTuple):
    sessions: int
    records: int  # in the long session
    runs: int  # of ten rounds each, in the worked session
    files: int
    lines: int  # in a text: a prompt, a file, an output, an answer or a page

    def __str__(self) -> str:
        return (
            f"{self.sessions:,} sessions, a long one of {self.records:,} records, a worked one of {self.runs * 10:,} "
            f"rounds, {self.files:,} files in git, and texts of {self.lines:,} lines"
        )


class Checkout(Yuuki):
    """This checkout as it stands, in the default mode."""

    mode = "ask"
    keyed = True

    def command(self) -> list[str]:
        return [sys.executable, "-m", "yuuki_runtime"]

    def configure(self, resume: str | None) -> tuple[list[str], dict[str, str]]:
        configured = super().configure(resume)
        with open(self.home / "yuuki/config.toml", "a") as settings:
            settings.write(f'\n[search]\nservice = "searxng"\nbase_url = "{self.model_url.removesuffix("/v1")}"\n')
            # Only for stubs, so that it has no part in the other lines' edits.
            settings.write(f'[lsp.servers.stubs]\ncommand = ["{TY}", "server"]\nextensions = ["pyi"]\n')
        return configured


class WebSocket(Http):
    def through(self) -> list[str]:
        *python, _, url, token = super().through()
        return [*python, str(Path(__file__).with_name("websocket.py")), url, token]


class Scene:
    """`ask`, `run`, `tool`, `round` and `cli` leave their time in `taken`, so a line's figure is its last call's."""

    def __init__(self, home: Path, mock: Mock, size: Size, transport: type[Yuuki] = Yuuki) -> None:
        self.mock, self.size, self.text = mock, size, LINE * size.lines
        self.host = type("Host", (Checkout, transport), {})(home, mock.url)
        self.taken = 0.0
        self.used: set[str] = set()  # ops
        make_repository(self.host.work, size.files)
        (self.host.work / "text.txt").write_text(self.text)
        (home / "yuuki").mkdir()
        self.long = fill(home / "yuuki", self.host.work, size.sessions, size.records)[-1]
        self.host.start()
        self.ops = self.ask("bootstrap")["capabilities"]

    @contextmanager
    def timed(self) -> Iterator[None]:
        start = time.monotonic()
        self.host.deadline = start + 120
        yield
        self.taken = ms(start)

    def ask(self, op: str, /, **fields: Any) -> Json:
        """Time a command to its reply."""
        self.used.add(op)
        self.host.backlog.clear()
        with self.timed():
            return self.host.request(op, **fields)["result"]

    def until(self, kind: str, status: str | None, record_id: str | None = None) -> Json:
        """The next such record since the last command. Without its id, it may be another process's."""
        while True:
            _, line = self.host.backlog.popleft() if self.host.backlog else self.host.receive()
            if (line["type"], line.get("status")) == (kind, status) and record_id in (None, line.get("id")):
                return line
            if line["type"] in ("run", "tool") and line["status"] in ("failed", "denied", "incomplete"):
                raise PeerError(str(line)[:500])
            self.host.translate(line)  # which allows what asks

    def run(self, op: str, /, ending: str = "completed", **fields: Any) -> Json:
        """Time a command to the end of its run."""
        with self.timed():
            return self.until("run", ending, self.ask(op, **fields).get("runId"))

    def prompt(self, *steps: Step, session: str = "", text: str = "", **fields: Any) -> Json:
        return self.run("run.start", sessionId=session or self.new(), text=text + self.mock.script(*steps), **fields)

    def tool(self, name: str, /, session: str = "", **arguments: Any) -> Json:
        return self.run("tool.call", sessionId=session or self.new(), name=name, input=arguments)

    def cli(self, *args: str | Path, stdin: str = "") -> str:
        """Time a whole process."""
        argv = [*self.host.command(), *args]
        with self.timed():
            done = subprocess.run(
                argv, cwd=self.host.work, env=self.host.env, input=stdin.encode(), capture_output=True
            )
        if done.returncode:
            raise PeerError(f"exit status {done.returncode}: {(done.stderr or done.stdout).decode()[-500:]}")
        return done.stdout.decode()

    # What lines work on

    def new(self, **fields: Any) -> str:
        return self.ask("session.new", workspace=str(self.host.work), **fields)["sessionId"]

    def fork(self) -> str:
        return self.ask("session.fork", sessionId=self.worked)["sessionId"]

    def begin(self, *steps: Step, until: tuple[str, str]) -> Json:
        """Start a run in a new session, and return the record that it has then reached."""
        self.ask("run.start", sessionId=self.new(), text=self.mock.script(*steps))
        return self.until(*until)

    def file(self, content: str) -> str:
        """A new file outside the workspace."""
        (path := self.host.home / uuid.uuid4().hex).write_text(content)
        return str(path)

    def project(self, files: dict[str, str]) -> str:
        """A session in a new folder with these files."""
        folder = self.host.home / uuid.uuid4().hex
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content)
        return self.ask("session.new", workspace=str(folder))["sessionId"]

    def round(self, *calls: tuple[str, Json], session: str = "") -> None:
        """Time the last of a model's calls, from the request that gets it to the next."""
        tag = self.mock.script(*(Step(tool=call) for call in calls), Step(5))
        self.run("run.start", sessionId=session or self.new(mode="auto"), text=tag)
        self.taken = ms(*self.mock.log(tag).arrived[-2:])

    def reads(self, count: int) -> list[Step]:
        """That many rounds, of which the last answers."""
        return [*(Step(tool=("read_file", {"path": f"d0/f{n % 20}.py"})) for n in range(count - 1)), Step(50)]

    @cached_property
    def worked(self) -> str:
        session = self.new()
        for _ in range(self.size.runs):
            self.prompt(*self.reads(10), session=session)
        return session

    @cached_property
    def exported(self) -> str:
        return self.file(self.cli("sessions", "export", self.worked, "--format", "jsonl"))

    @cached_property
    def recording(self) -> str:
        path = self.file("")
        self.cli("run", self.mock.script(*self.reads(self.size.runs * 2)), "--record", path)
        return path
