"""Several files are changed as one: all are checked before any is written, and a failure puts back what was done."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from anyio import current_time, to_thread
from msgspec.structs import replace

from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.conversation import FileIntent, Sight
from yuuki_runtime.protocol.displays import DiffDisplay
from yuuki_runtime.protocol.errors import os_error_text
from yuuki_runtime.protocol.needs import Need, WritePaths
from yuuki_runtime.tools.base import (
    Action,
    Arguments,
    FileWrite,
    OutcomeUnknownError,
    ToolContext,
    ToolError,
    ToolResult,
    staged_tool,
)
from yuuki_runtime.tools.files.change import is_new_hook, stage_change
from yuuki_runtime.tools.files.diff import diff_display
from yuuki_runtime.tools.files.disk import (
    current_bytes,
    plain_digest,
    remove_file,
    replace_file,
    replaceable,
    stored_digest,
    unchanged_bytes,
)
from yuuki_runtime.tools.files.mistakes import mistakes_after_write
from yuuki_runtime.tools.files.reading import lookalike_notes, take_lookalike
from yuuki_runtime.tools.files.text import EncodingName
from yuuki_runtime.tools.write_file import in_style_of

if TYPE_CHECKING:
    from yuuki_runtime.tools.files.patches import FilePatch

MAX_PATCHED_FILES = 100
# A cancel waits for the checks after the writes, so no more are begun after this long.
CHECK_SECONDS = 5


class ApplyPatchArgs(Arguments, frozen=True):
    patch: str
    encoding: EncodingName = ""


@dataclass(slots=True)
class _Staged:
    """One file's part. `failing` stands in for the writes if the error may be told only after an approval."""

    display: DiffDisplay
    summary: str = ""
    writes: tuple[FileWrite, ...] = ()
    sight: Sight | None = None
    texts: tuple[str | None, str] | None = None
    failing: Action | None = None


def _files_of(args: ApplyPatchArgs) -> "list[FilePatch]":
    from yuuki_runtime.tools.files.patches import parse_patch

    if len(files := parse_patch(args.patch)) > MAX_PATCHED_FILES:
        raise ToolError(f"Nothing was written: a patch may name {MAX_PATCHED_FILES} files. Send it in parts.")
    return files


def _writes_paths(args: ApplyPatchArgs, ctx: ToolContext) -> Need:
    for file in (files := _files_of(args)):
        if file.action == "Update" and not file.moved_to:
            take_lookalike(ctx, file.path)
    calls = (call for file in files for call in file.as_calls())
    return WritePaths(tuple(dict.fromkeys((tool, str(ctx.resolve(given["path"]))) for tool, given in calls)))


@staged_tool(_writes_paths)
async def apply_patch(args: ApplyPatchArgs, ctx: ToolContext) -> Action:
    """Add, update, move and delete files, all or not at all. The patch is the line `*** Begin Patch`, then files, then
    `*** End Patch`. A file is `*** Add File: path` and + lines; `*** Delete File: path`; or `*** Update File: path`,
    optionally `*** Move to: path`, and hunks. A hunk is `@@`, optionally with the line of its function or class, then
    lines that start with a space (about 3 of context on each side), - or +."""
    staged = []
    for file in _merged(_files_of(args), ctx):
        try:
            staged.append(await _stage(file, args.encoding, ctx))
        except (ToolError, OSError) as error:
            raise ToolError(f"No file was changed. {file.path}: {_words(error)}") from None
    display = _joined([each.display for each in staged])
    if failing := next((each.failing for each in staged if each.failing), None):
        return Action(failing.perform, display)
    # Removals come last, so that a kill in a move leaves two copies and never none.
    writes = sorted((write for each in staged for write in each.writes), key=lambda write: write.intent.after is None)
    paths = {write.intent.path for write in writes}
    if clash := next((folder for write in writes for folder in write.intent.folders if folder in paths), None):
        raise ToolError(f"No file was changed. {ctx.shown(Path(clash))} would be both a file and a folder.")

    async def perform() -> ToolResult:
        await to_thread.run_sync(_write_all, writes, ctx)
        for write in writes:
            if write.intent.after is None:
                ctx.seen.pop(write.intent.path, None)
        lines, deadline = [], current_time() + CHECK_SECONDS
        for each in staged:
            mistakes = ""
            # Leave to write a file is not leave to read it, which an entry in `seen` would imply.
            if each.sight and not each.display.withheld:
                ctx.seen[each.sight.path] = plain_digest(each.sight.digest)
                if each.texts and current_time() < deadline:
                    mistakes = await mistakes_after_write(ctx, Path(each.sight.path), *each.texts)
                elif each.texts:
                    mistakes = " There was no time to check it for errors."
            lines.append(each.summary + mistakes)
        return ToolResult("\n".join(lines), display, more_sights=tuple(each.sight for each in staged if each.sight))

    return Action(perform, display, *writes[0], more_writes=tuple(writes[1:]))


def _words(error: Exception) -> str:
    return os_error_text(error) if isinstance(error, OSError) else str(error)


def _merged(files: "list[FilePatch]", ctx: ToolContext) -> "list[FilePatch]":
    """One part for each file. Models rewrite a file by deleting and adding it, and may update one in two parts."""
    parts: dict[Path, FilePatch] = {}
    for file in files:
        earlier = parts.get(path := ctx.resolve(file.path))
        if file.moved_to and os.path.normpath(file.moved_to) == os.path.normpath(file.path):
            file.moved_to = ""
        if earlier is None or (earlier.action, file.action) == ("Delete", "Add"):
            parts[path] = file
        elif earlier.action == file.action == "Update" and not (earlier.moved_to or file.moved_to):
            earlier.hunks += file.hunks
        else:
            raise ToolError(f"No file was changed. The patch names {file.path} twice. Join those parts.")
    targets = [ctx.resolve(file.moved_to) for file in parts.values() if file.moved_to]
    if len({*targets, *parts}) < len(targets) + len(parts):
        raise ToolError("No file was changed. A file moves to a path that the patch also names. Do that in two calls.")
    return list(parts.values())


async def _stage(file: "FilePatch", encoding: str, ctx: ToolContext) -> _Staged:
    for typed in filter(None, (file.path, file.moved_to)):
        if typed.endswith("/") or well_formed(real := str(ctx.resolve(typed))) != real:
            raise ToolError(f"{typed} names a folder, or its real path is not valid UTF-8. Use shell.")
    # The path that was judged is the link's target, which is not what the model means to remove.
    if (file.action == "Delete" or file.moved_to) and os.path.islink(ctx.absolute(file.path)):
        raise ToolError("It is a symbolic link. Remove or move it with shell.")
    if file.action == "Delete":
        return await to_thread.run_sync(_deletion, ctx, ctx.resolve(file.path), abandon_on_cancel=True)
    if not file.moved_to:
        return await _change(file, encoding, ctx)
    source = ctx.resolve(file.path)
    if not ctx.may_read(str(source)):
        raise ToolError("It may not be read unasked, and a move would get around that. Move it with shell.")
    change = await _change(file, encoding, ctx) if file.hunks else None
    return await to_thread.run_sync(_move, ctx, source, ctx.resolve(file.moved_to), change, abandon_on_cancel=True)


async def _change(file: "FilePatch", encoding: str, ctx: ToolContext) -> _Staged:
    from yuuki_runtime.tools.files.patches import apply_hunks

    whole, rewritten = file.action == "Add", list[tuple[str | None, str, str]]()

    def rewrite(old: str | None) -> tuple[str, str]:
        if whole:
            new, remark = in_style_of(file.new_text, old)
        elif old is None:
            raise ToolError("It does not exist. Check its exact name, or use '*** Add File:'.")
        else:
            new, remark = apply_hunks(old, file.hunks, file.path)
        remark = "\n".join([remark, *lookalike_notes(ctx, file.path)])
        rewritten.append((old, new, remark))
        return new, remark

    action = await stage_change(ctx, file.path, encoding, rewrite, (file.old_text, file.new_text), whole=whole)
    display, intent = action.preview, action.intent
    assert isinstance(display, DiffDisplay)
    if not (intent and intent.after):
        return _Staged(display, failing=action)
    old, new, remark = rewritten[-1]
    summary = (
        f"{'Created' if old is None else 'Changed'} {display.path} (+{display.added} -{display.removed}). {remark}"
    )
    sight = Sight(intent.path, intent.after, edit_of=None if whole else intent.before)
    return _Staged(display, summary.strip(), action.writes, sight, (old, new))


def _present_bytes(ctx: ToolContext, path: Path) -> bytes:
    if (data := current_bytes(path)) is None:
        raise ToolError("It does not exist.")
    if str(path) in ctx.seen:
        unchanged_bytes(path, ctx.seen[str(path)])
    replaceable(path)
    return data


def _deletion(ctx: ToolContext, path: Path) -> _Staged:
    data, name = _present_bytes(ctx, path), ctx.shown(path)
    withheld = not (str(path) in ctx.seen or ctx.may_read(str(path)))
    display = diff_display(name, "" if withheld or b"\0" in data else data.decode(errors="replace"), "")
    display = replace(display, diff=display.diff.replace(f"\n+++ {name}\n", "\n+++ /dev/null\n", 1), withheld=withheld)
    return _Staged(display, f"Deleted {name}.", (FileWrite(FileIntent(str(path), stored_digest(data), None), b""),))


def _move(ctx: ToolContext, source: Path, target: Path, change: _Staged | None) -> _Staged:
    if os.path.lexists(target):
        raise ToolError(f"It cannot move to {ctx.shown(target)}, which exists.")
    if change:
        (edit, data), *_ = change.writes
        before = edit.before
    else:
        before = stored_digest(data := _present_bytes(ctx, source))
    old_name, name, after = ctx.shown(source), ctx.shown(target), stored_digest(data)
    folders = tuple(str(folder) for folder in target.parents if not folder.exists())
    writes = (
        FileWrite(FileIntent(str(target), None, after, folders, moved_from=str(source)), data),
        FileWrite(FileIntent(str(source), before, None), b""),
    )
    shown = change.display if change else diff_display(old_name, "", "")
    display = replace(shown, path=name, diff=shown.diff.replace(f"\n+++ {old_name}\n", f"\n+++ {name}\n", 1))
    summary = f"{change.summary if change else ''} Moved {old_name} to {name}.".strip()
    return _Staged(
        display, summary, writes, Sight(str(target), after, edit_of=before), change.texts if change else None
    )


def _joined(displays: list[DiffDisplay]) -> DiffDisplay:
    if len(displays) == 1:
        return displays[0]
    folders = [os.path.dirname(each.path) for each in displays]
    return DiffDisplay(
        path=(len(set(map(os.path.isabs, folders))) == 1 and os.path.commonpath(folders)) or ".",
        diff="".join(each.diff for each in displays),
        added=sum(each.added for each in displays),
        removed=sum(each.removed for each in displays),
        withheld=any(each.withheld for each in displays),
    )


def _write_all(writes: list[FileWrite], ctx: ToolContext) -> None:
    earlier: list[tuple[bytes | None, os.stat_result | None]] = []
    done = 0
    if not ctx.workspace.is_dir():
        raise ToolError(f"The workspace {ctx.workspace} no longer exists, so nothing was written. Tell the user.")
    try:
        for intent, _ in writes:
            path = Path(intent.path)
            earlier.append((unchanged_bytes(path, intent.before), replaceable(path)))
        for intent, content in writes:
            path = Path(intent.path)
            if intent.after is None:
                remove_file(path, intent.before)
            else:
                like = Path(intent.moved_from) if intent.moved_from else None
                executable = intent.before is None and is_new_hook(path, content)
                replace_file(path, content, intent.before, executable=executable, like=like)
            done += 1
    except (ToolError, OSError) as error:
        why = f"{ctx.shown(path)}: {_words(error)}"
        kept = [
            ctx.shown(Path(writes[n].intent.path))
            for n in reversed(range(done))
            if not _put_back(writes[n].intent, *earlier[n])
        ]
        if kept:
            raise OutcomeUnknownError(
                f"The patch failed at {why} These could not be put back as they were: {', '.join(kept)}."
            ) from None
        raise ToolError(f"No file was changed. {why}") from None


def _put_back(intent: FileIntent, data: bytes | None, status: os.stat_result | None) -> bool:
    path = Path(intent.path)
    try:
        if data is None or status is None:
            remove_file(path, intent.after)
        else:
            replace_file(path, data, intent.after)
            path.chmod(stat.S_IMODE(status.st_mode))
    except (ToolError, OSError):
        return False
    for folder in intent.folders:
        with suppress(OSError):
            os.rmdir(folder)
    return True
