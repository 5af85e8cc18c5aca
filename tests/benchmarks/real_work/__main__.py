"""Carries a long task through a real project in `auto` mode, checks each outcome, and prints what the rounds took."""

import argparse
import json
import os
import tempfile
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks.peers import system
from tests.benchmarks.peers.table import markdown
from tests.benchmarks.real_work.projects import PROJECTS, check_out
from tests.benchmarks.real_work.puppet import Puppet
from tests.benchmarks.real_work.task import Task
from tests.support.git import git
from tests.support.home import Home
from tests.support.host import Host

WINDOW = 32_000


def measure(project, root, downloads, transcript):
    workspace, model = root / "workspace", Puppet(transcript)
    check_out(project, workspace, downloads)
    files = len(git(workspace, "ls-files").splitlines())
    home, load = Home(root, model.url), psutil.getloadavg()[0]
    home.set(mode="auto")
    home.provider("mock", context_window=WINDOW)
    (home.user / ".gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@example.invalid\n")
    host = Host(home, workspace, model)
    task = Task(project, workspace, host, model)
    try:
        task.carry_out()
        print(f"\n>>> session.rewind\n{json.dumps(task.undone, indent=1)}", file=transcript)
    finally:
        host.stop()
        model.close()
    assert model.largest <= WINDOW
    print(system.machine(load))
    print(f"{project.name} {project.version}, {files:,} files: {model.rounds} rounds, {task.compactions} compactions.")
    print(f"The largest request had {model.largest:,} of {WINDOW:,} tokens. Every check passed.\n")
    rows = [[kind, str(len(times)), median(times), max(times)] for kind, times in model.times.items()]
    print(markdown(["Round", "Count", "Median (ms)", "Slowest (ms)"], rows))
    print("\nThe runtime's RSS:", ", ".join(f"{size:.0f} MiB {when}" for when, size in task.memory.items()))
    print(f"The store: {(home.path / 'yuuki.db').stat().st_size / 2**20:.1f} MiB")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.real_work", description=__doc__)
    parser.add_argument("project", nargs="?", choices=PROJECTS, default="click")
    parser.add_argument("--downloads", type=Path, help="a folder that keeps the sdist for the next time")
    parser.add_argument("--transcript", default=os.devnull, help="a file for each result as the model saw it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, open(args.transcript, "w", encoding="utf-8") as transcript:
        root = Path(scratch).resolve()
        measure(PROJECTS[args.project], root, args.downloads or root, transcript)


if __name__ == "__main__":
    main()
