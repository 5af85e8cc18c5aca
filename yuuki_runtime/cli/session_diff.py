"""`yuuki sessions diff`: what a session changed, as a patch for a pipe and as a page for a terminal."""

import os
import shutil
import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import msgspec

from yuuki_runtime.cli.process import note
from yuuki_runtime.cli.report import describe_changes
from yuuki_runtime.client.embedded import EmbeddedClient
from yuuki_runtime.language import N_, _
from yuuki_runtime.protocol import codec, reasons
from yuuki_runtime.protocol.results import Changes, FileDiff
from yuuki_runtime.system.text import one_line

# The exit status of a patch that lacks some of the changes.
INCOMPLETE = 3
_LETTERS = {"added": "A", "changed": "M", "removed": "D"}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--run", metavar="RUN", help=_("from just before this run; the default is the whole session"))
    parser.add_argument("--json", action="store_true", help=_("print JSON, with all the files"))


async def show(client: EmbeddedClient, options: Namespace) -> int:
    changes = await _changes(client, options)
    status = 0
    if options.json:
        sys.stdout.buffer.write(codec.encode_line(changes))
    elif not changes.files:
        note(_("No changes are known.") if changes.unlisted else _("No files have changed."))
    elif os.isatty(1):
        _page(_drawn(changes.files))
    else:
        status = _write_patch(changes.files)
    sys.stdout.flush()
    for gap in changes.unlisted:
        note(N_("not listed: {name} ({why})").format(name=one_line(gap.path or gap.command or ""), why=gap.why))
    return status


async def _changes(client: EmbeddedClient, options: Namespace) -> Changes:
    async def page(**fields: str | None) -> Changes:
        result = await client.request("session.diff", sessionId=options.id, runId=options.run, **fields)
        return msgspec.convert(result, Changes)

    files: list[FileDiff] = []
    while True:
        found = await page(after=files[-1].path if files else None)
        for file in found.files:
            alone = (await page(path=file.path)).files if file.note == "cut" else []
            files.append(next((whole for whole in alone if whole.path == file.path), file))
        if not found.more:
            return Changes(files, more=False, unlisted=found.unlisted)


def _write_patch(files: list[FileDiff]) -> int:
    """A diff that cannot apply would make `git apply` refuse all the others, so it is left out."""
    status = 0
    for file in files:
        name = one_line(file.path, 4096)
        if file.note or os.path.isabs(file.path):
            status = INCOMPLETE
            why = reasons.NO_DIFF[file.note] if file.note else _("it is outside the workspace")
            note(N_("left out: {name} ({why})").format(name=name, why=why))
            continue
        sys.stdout.buffer.write(file.diff.encode())
        if not file.certain:
            note(_("uncertain: {name} (someone else may have changed it too)").format(name=name))
    return status


def _drawn(files: list[FileDiff]) -> Iterator[str]:
    """Line by line, so that a pager shows the start before the rest is coloured."""
    from rich.console import Console
    from rich.segment import Segment, Segments

    from yuuki_runtime.terminal.drawing.changes import file_heading
    from yuuki_runtime.terminal.drawing.code import ColouredDiff
    from yuuki_runtime.terminal.drawing.lines import Line

    console = Console()

    def styled(lines: list[Line]) -> list[str]:
        with console.capture() as captured:
            console.print(Segments(span for line in lines for span in (*line, Segment.line())), crop=False)
        return captured.get().split("\n")[:-1]

    yield describe_changes(len(files), sum(x.added for x in files), sum(x.removed for x in files))
    for file in files:
        counts = f"+{file.added} -{file.removed}" if file.diff else file.note
        mark = " " if file.certain else "!" if file.conflict else "?"
        yield f"{_LETTERS[file.status]}{mark} {one_line(file.path, 4096)}  {counts}"
    for file in files:
        yield from styled([[], *file_heading(file, console.width)])
        diff = ColouredDiff(file.diff, file.path)
        for block in range(len(diff.blocks)):
            yield from styled(diff.lines(block, console.width))


def _page(lines: Iterator[str]) -> None:
    """What fits the screen is simply printed."""
    height = shutil.get_terminal_size().lines
    start = list(islice(lines, height))
    pager = os.environ.get("PAGER", "less" if shutil.which("less") else "")
    if len(start) < height or not pager.strip():
        sys.stdout.buffer.writelines(_encoded(chain(start, lines)))
        return
    # As git does: colours pass through, and the text stays on the screen afterwards.
    process = subprocess.Popen(pager, shell=True, stdin=subprocess.PIPE, env={"LESS": "FRX", **os.environ})
    # Ctrl-C is the pager's, which would otherwise be left behind with the terminal.
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with suppress(BrokenPipeError), process:
            assert process.stdin
            process.stdin.writelines(_encoded(chain(start, lines)))
    finally:
        signal.signal(signal.SIGINT, before)


def _encoded(lines: Iterable[str]) -> Iterator[bytes]:
    return (f"{line}\n".encode() for line in lines)
