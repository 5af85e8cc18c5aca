"""What each table needs measured, and its medians as Markdown."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tests.benchmarks.peers.adapters import Codex, Pi
from tests.benchmarks.peers.host import Peer
from tests.benchmarks.peers.transports import Acp, DefaultConnect
from tests.benchmarks.peers.workloads import Readings
from tests.benchmarks.peers.yuuki import FULL, Default

Medians = dict[str, dict[str, Readings]]  # by runtime, then by workload


class Row(NamedTuple):
    title: str
    workload: str
    reading: str
    target: float | None = None  # the most that Yuuki's figure may be, as a share of the best peer's


class Figure(NamedTuple):
    adapter: type[Peer]
    workload: str
    reading: str = "ms"


class Goal(NamedTuple):
    title: str
    ours: Figure
    yardstick: Figure
    target: float


CODEX_COLD = Figure(Codex, "first_token")
PI_SHELL = Figure(Pi, "rounds", "mean_ms")
GOALS = [
    Goal("Cold spawn to first token, over Codex", Figure(Default, "first_token"), CODEX_COLD, 1.5),
    Goal(
        "`yuuki run` to first token with the daemon up, over Codex", Figure(DefaultConnect, "command"), CODEX_COLD, 0.5
    ),
    Goal(
        "`yuuki acp` to its first reply, over `serve`",
        Figure(Acp, "ready", "handshake_ms"),
        Figure(Default, "ready", "handshake_ms"),
        2,
    ),
    Goal("Prompt to request, over pi", Figure(Default, "submit"), Figure(Pi, "submit"), 0.5),
    Goal("The same in `full`", Figure(FULL, "submit"), Figure(Pi, "submit"), 0.5),
    Goal("Shell round, over pi", Figure(Default, "rounds", "mean_ms"), PI_SHELL, 0.5),
    Goal("The same in `full`", Figure(FULL, "rounds", "mean_ms"), PI_SHELL, 0.5),
]
TARGETS = [
    Row("A flood of deltas, wall (ms)", "flood", "wall_ms", 0.2),
    Row("A flood of deltas, CPU (ms)", "flood", "cpu_ms", 0.2),
    Row("Prompt to model request (ms)", "submit", "ms", 0.5),
    Row("Tool round, file read (ms)", "read_rounds", "mean_ms", 0.5),
    Row("Tool round, shell (ms)", "rounds", "mean_ms", 0.5),
    Row("Cancel a command (ms)", "cancel", "tool_ms", 0.1),
    Row("Its processes still alive, of 3", "cancel", "survivors", 0),
    Row("Cancel a stream (ms)", "cancel", "stream_ms", 1),
    Row("Relay one delta (ms)", "relay", "p50_ms", 1),
    Row("20 sessions, p99 relay (ms)", "parallel", "p99_ms", 0.1),
    Row("20 sessions, CPU (ms)", "parallel", "cpu_ms", 0.4),
    Row("20 sessions, memory (MB)", "parallel", "pss_mb", 0.25),
    Row("Idle memory (MB)", "memory", "pss_mb", 0.3),
    Row("Idle wakeups in 2 s", "memory", "idle_wakeups", 0),
    Row("Spawn to 1,000 messages resumed (ms)", "resume", "ms", 0.75),
    Row("Spawn to session (ms)", "ready", "session_ms", 1.5),
    Row("Spawn to first token (ms)", "first_token", "ms", 1.5),
    Row("Installed size (MB)", "size", "install_mb", 0.5),
]
VARIANT_COLUMNS = [
    Row("First token", "first_token", "ms"),
    Row("Prompt to request", "submit", "ms"),
    Row("Read round", "read_rounds", "mean_ms"),
    Row("Shell round", "rounds", "mean_ms"),
    Row("Writing shell round", "write_rounds", "mean_ms"),
]
TRANSPORT_ROWS = [
    Row("Spawn to first reply (ms)", "ready", "handshake_ms"),
    Row("Spawn to session (ms)", "ready", "session_ms"),
    Row("Spawn to first token (ms)", "first_token", "ms"),
    Row("Prompt to model request (ms)", "submit", "ms"),
    Row("A flood of deltas, wall (ms)", "flood", "wall_ms"),
]


def cell(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def markdown(head: Sequence[str], rows: Iterable[Sequence[float | str]]) -> str:
    lines = [f"| {' | '.join(map(cell, row))} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(head) - 1), *lines[1:]])


def figure(measured: dict[str, Readings], row: Row) -> float | str:
    readings = measured.get(row.workload, {})
    if row.reading == "tool_ms" and readings.get("survivors") == 3:
        return "ends none"  # A cancel that stops nothing is not one to beat.
    return "failed" if "error" in readings else readings.get(row.reading, "-")


def verdict(ours: float | str, theirs: Sequence[float | str], target: float) -> list[str]:
    """The ratio, the target, and whether it is met."""
    best = min((value for value in theirs if not isinstance(value, str)), default=None)
    goal = f"{target:g}x" if target else "0"
    if isinstance(ours, str) or best is None:
        return ["-", goal, "-"]
    return [f"{ours / best:.2f}x" if best and target else "-", goal, "met" if ours <= best * target else "**missed**"]


def goals(measured: dict[type[Peer], dict[str, Readings]]) -> str:
    rows = []
    for goal in GOALS:
        ours, theirs = (
            figure(measured.get(adapter, {}), Row("", workload, reading))
            for adapter, workload, reading in (goal.ours, goal.yardstick)
        )
        rows.append([goal.title, ours, theirs, *verdict(ours, [theirs], goal.target)])
    return markdown(["", "Yuuki (ms)", "Yardstick (ms)", "Ratio", "Target", ""], rows)


def beside_peers(medians: Medians) -> str:
    """The first runtime is Yuuki."""
    rows = []
    for row in TARGETS:
        ours, *theirs = (figure(measured, row) for measured in medians.values())
        if ours != "-":
            rows.append([row.title, ours, *theirs, *verdict(ours, theirs, row.target or 0)])
    return markdown(["", *medians, "Ratio", "Target", ""], rows)


def transports(medians: Medians) -> str:
    rows = ([row.title, *(figure(measured, row) for measured in medians.values())] for row in TRANSPORT_ROWS)
    return markdown(["", *medians], rows)


def variants(medians: Medians) -> str:
    rows = ([name, *(figure(measured, column) for column in VARIANT_COLUMNS)] for name, measured in medians.items())
    return markdown(["Yuuki (ms)", *(column.title for column in VARIANT_COLUMNS)], rows)
