"""Times the file tools, and the searches beside ripgrep: `python -m tests.benchmarks.file_tools FOLDER`.

If FOLDER does not exist, it is filled with 100,000 files cut from Python's standard library.
"""

import subprocess
import sys
import sysconfig
import time
from functools import partial
from pathlib import Path, PurePath

import anyio
import psutil

from yuuki_runtime.system.processes import Launcher
from yuuki_runtime.system.workers import KeptWorkers
from yuuki_runtime.tools.base import ToolContext
from yuuki_runtime.tools.find_files import find_files
from yuuki_runtime.tools.read_file import read_file
from yuuki_runtime.tools.search_text import search_text

PATTERNS = ["NEEDLE_42", r"\w+_42\b", r"(?i)needle_\d+", "NEEDLE|FIXME", r"def \w+_42\(", "import", r"[A-Z]{6}_\d\d"]
PATTERNS += [r"\b\w{40}\b"]
RIPGREP = ["rg", "--hidden", "--no-require-git"]


def fill(root):
    sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = b"".join(source.read_bytes() for source in sources).split(b"\n")
    for n in range(100_000):
        path = root / f"p{n // 2000}/m{n // 20 % 100}/f{n % 20}.{'py' if n % 2 else 'txt'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        start = n * 97 % (len(lines) - 100)
        path.write_bytes(b"\n".join([*lines[start : start + 100], b"" if n % 1000 else b"NEEDLE_42 x\n"]))
    (root / ".gitignore").write_text("*.log\nbuild/\n")


def cpu_seconds():
    """Of this process and all below it. A worker's time shows in its supervisor's once it has ended."""
    return sum(sum(process.cpu_times()[:4]) for process in (psutil.Process(), *psutil.Process().children()))


async def best_ms(*works, times=5):
    """The least wall and CPU time of each. They take turns, so that other load on the machine hits all alike."""
    taken = {work: [] for work in works}
    for work in works * times:
        cpu, start = cpu_seconds(), time.perf_counter()
        await work()
        taken[work].append((time.perf_counter() - start, cpu_seconds() - cpu))
    return [[1000 * min(column) for column in zip(*rows, strict=True)] for rows in taken.values()]


async def main(root):
    launcher = Launcher()
    workers = KeptWorkers(launcher)

    async def call(tool, **named):
        ctx = ToolContext(root, launcher, None, {}, print)
        ctx.workers = workers
        ctx.may_read = lambda path: PurePath(path).is_relative_to(root)
        args = tool.arguments(**named)
        tool.need(args, ctx)
        await (await tool.prepare(args, ctx)).perform()

    async def compare(ripgrep, tool, **named):
        async def baseline():
            subprocess.run([*RIPGREP, *ripgrep, "."], cwd=root, stdout=subprocess.PIPE)

        theirs, ours = await best_ms(baseline, partial(call, tool, **named))
        wall, cpu = (f"{a:.0f} ms, ripgrep {b:.0f} ms, {a / b:.2f}x" for a, b in zip(ours, theirs, strict=True))
        print(f"{tool.spec.name} {named}: {wall}; CPU {cpu}", flush=True)

    small = partial(call, read_file, path="p0/m0/f1.py"), partial(call, search_text, pattern="x", path="p0/m0")
    (reading, _), (searching, _) = await best_ms(*small, times=30)
    print(f"read_file: {reading:.2f} ms\nsearch_text, 20 files: {searching:.0f} ms")
    for glob in "f7.py", "*.py":
        await compare(["--files", "--glob", glob], find_files, glob=glob)
    for pattern in PATTERNS:
        await compare(["--line-number", pattern], search_text, pattern=pattern, limit=10_000)
    await workers.aclose()
    launcher.close()


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    if not folder.exists():
        fill(folder)
    anyio.run(main, folder)
