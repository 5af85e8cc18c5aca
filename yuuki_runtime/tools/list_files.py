import os
from functools import partial
from heapq import nsmallest
from pathlib import Path

from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.displays import FilesDisplay
from yuuki_runtime.sandbox.layout import is_stub
from yuuki_runtime.tools.base import Arguments, ToolContext, ToolError, ToolResult, tool
from yuuki_runtime.tools.files.reading import DISPLAY_ENTRIES, look_at, reads_path_or_lookalike

MAX_ENTRIES = 10_000


class ListFilesArgs(Arguments, frozen=True):
    path: str = "."


@tool(reads_path_or_lookalike, concurrent=True)
async def list_files(args: ListFilesArgs, ctx: ToolContext) -> ToolResult:
    """List one directory, hidden and ignored entries included. Folders end in a slash."""
    return await look_at(ctx, args.path, partial(_listing, ctx))


def _listing(ctx: ToolContext, path: Path) -> ToolResult:
    if path.exists() and not path.is_dir():
        raise ToolError(f"{ctx.shown(path)} is not a directory. Use read_file or file_info.")
    with os.scandir(path) as entries:
        names = nsmallest(MAX_ENTRIES + 1, (_name(entry) for entry in entries if not is_stub(entry)))
    lines = names[:MAX_ENTRIES] or ["[The directory is empty.]"]
    if len(names) > MAX_ENTRIES:
        lines.append(f"[These are the first {MAX_ENTRIES} entries. Use find_files with a glob for the rest.]")
    display = FilesDisplay(path=ctx.shown(path), entries=names[:DISPLAY_ENTRIES], more=len(names) > DISPLAY_ENTRIES)
    return ToolResult("\n".join(lines), display)


def _name(entry: os.DirEntry[str]) -> str:
    # `os.path.isdir` says no for a link that loops or leads somewhere forbidden, where `is_dir` would raise.
    is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
    return well_formed(entry.name) + ("/" if is_folder else "")
