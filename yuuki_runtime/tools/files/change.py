"""A change to one file: worked out in full first, then written exactly so or not at all."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread
from msgspec.structs import replace

from yuuki_runtime.config.redaction import KNOWN, PLACEHOLDER
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.conversation import FileIntent, Sight
from yuuki_runtime.protocol.displays import DiffDisplay
from yuuki_runtime.sandbox.repositories import is_hooks_folder
from yuuki_runtime.tools.base import HIDDEN_KEY, Action, ToolContext, ToolError, ToolResult
from yuuki_runtime.tools.files.diff import diff_display
from yuuki_runtime.tools.files.disk import (
    STALE,
    current_bytes,
    has_digest,
    plain_digest,
    replace_file,
    replaceable,
    stored_digest,
)
from yuuki_runtime.tools.files.mistakes import mistakes_after_write
from yuuki_runtime.tools.files.notebooks import edit_notebook, is_notebook
from yuuki_runtime.tools.files.reading import page_arguments, refuse_twin
from yuuki_runtime.tools.files.text import encoding_for

# From a file's text (None if there is no file) to its new text and a remark for the model.
Rewrite = Callable[[str | None], tuple[str, str]]


class _Change(NamedTuple):
    path: Path
    encoding: str
    rewrite: Rewrite
    own: tuple[str, str]
    whole: bool
    # What the model knows of the file, if it is the model that replaces all of it.
    sights: list[Sight] | None


async def stage_change(
    ctx: ToolContext, typed: str, encoding: str, rewrite: Rewrite, own: tuple[str, str], *, whole: bool = False
) -> Action:
    """`own` is the old and new text as far as the call's own arguments give them. `whole`: they give all the new."""
    if typed.endswith("/"):
        raise ToolError("The path ends in a slash, so it names a folder. Give the file's name.")
    path = ctx.resolve(typed)
    # The intent holds the path, and is stored as JSON.
    if well_formed(str(path)) != str(path):
        raise ToolError("The file's real path is not valid UTF-8. Change or rename it with shell.")
    sights = await ctx.sights(str(path)) if whole and ctx.sights else None
    stage = partial(_stage_discreetly, ctx, _Change(path, encoding, rewrite, own, whole, sights))
    return await to_thread.run_sync(stage, abandon_on_cancel=True)


def _stage_discreetly(ctx: ToolContext, change: _Change) -> Action:
    """Staging comes before approval, so neither its diff nor its errors may give away a protected file."""
    path = change.path
    if str(path) in ctx.seen or ctx.may_read(str(path)) or not path.exists():
        return _stage(ctx, change, None)
    preview = replace(diff_display(ctx.shown(path), *_as_lines(change)), withheld=True)
    try:
        return _stage(ctx, change, preview)
    except ToolError as error:
        return Action(partial(_fail, ToolError(_without_excerpts(str(error)))), preview)


def _as_lines(change: _Change) -> tuple[str, str]:
    """An edit's text may stop anywhere in a line, which a diff would take for a file without a last line ending."""
    old, new = change.own
    if change.whole or all(text.endswith("\n") for text in change.own if text):
        return old, new
    return old and f"{old}\n", new and f"{new}\n"


def _without_excerpts(told: str) -> str:
    return re.sub(r"(?:\n\d+\t.*)+", " [The lines are withheld. Ask for them with read_file.]", told)


async def _fail(error: ToolError) -> ToolResult:
    raise error


def _stage(ctx: ToolContext, change: _Change, preview: DiffDisplay | None) -> Action:
    path, encoding_name, rewrite, own, whole, sights = change
    _require_workspace(ctx, path)
    old_data = current_bytes(path)
    before = None if old_data is None else stored_digest(old_data)
    if before and str(path) in ctx.seen and not has_digest(old_data, ctx.seen[str(path)]):
        raise ToolError(STALE)
    if before is None and ctx.sights:
        refuse_twin(ctx, path)
    replaceable(path)
    encoding = encoding_for(encoding_name, old_data)
    old = None if old_data is None else encoding.decode(old_data)
    new, remark = edit_notebook(rewrite, own[0], old) if is_notebook(path.name) and not whole else rewrite(old)
    if preview:
        remark = _without_excerpts(remark)
    if _writes_placeholder(old or "", new):
        raise ToolError(f"Nothing was written. {HIDDEN_KEY}")
    if before and old and old.strip() and old != new:
        if sights is not None:
            _require_known([*map(_with_plain_digests, sights)], plain_digest(before))
        if ctx.sights:
            _refuse_elision(old, new, written=own[1])
    data = encoding.encode(new)
    folders = () if before else tuple(str(folder) for folder in path.parents if not folder.exists())
    intent = FileIntent(str(path), before, after := stored_digest(data), folders)
    seen = plain_digest(after)
    display = preview or diff_display(ctx.shown(path), old, new)
    executable = old is None and is_new_hook(path, data)
    if executable:
        remark = f"It is executable, as a git hook has to be. {remark}"

    def write() -> None:
        _require_workspace(ctx, path)
        replace_file(path, data, before, executable=executable)

    async def perform() -> ToolResult:
        await to_thread.run_sync(write)
        # Leave to write a file is not leave to read it, which an entry in `seen` would imply.
        if not display.withheld:
            ctx.seen[str(path)] = seen
        verb = "Created" if old is None else "Changed"
        text = f"{verb} {display.path} (+{display.added} -{display.removed}). {remark}".strip()
        if not display.withheld:
            text += await mistakes_after_write(ctx, path, old, new)
        return ToolResult(text, display, sight=Sight(str(path), after, edit_of=None if whole else before))

    return Action(perform, display, intent, data)


def is_new_hook(path: Path, data: bytes) -> bool:
    """Git skips a hook that is not executable, and no sandboxed command can make it so."""
    return data.startswith(b"#!") and is_hooks_folder(str(path.parent))


def _writes_placeholder(old: str, new: str) -> bool:
    """In a file that already quotes the placeholder, it could take a secret's place without adding to the count."""

    def secrets_in(text: str) -> int:
        return KNOWN.redact(text).count(PLACEHOLDER) - text.count(PLACEHOLDER)

    return PLACEHOLDER in new and (new.count(PLACEHOLDER) > old.count(PLACEHOLDER) or secrets_in(new) < secrets_in(old))


def _with_plain_digests(sight: Sight) -> Sight:
    return replace(sight, digest=plain_digest(sight.digest), edit_of=sight.edit_of and plain_digest(sight.edit_of))


def _require_known(sights: list[Sight], current: str) -> None:
    """The model must have read or written all of the content that it replaces, or have edited it from such content."""
    known: set[str] = set()
    pages: dict[str, list[Sight]] = {}
    for sight in sights:
        if sight.start:
            pages.setdefault(sight.digest, []).append(sight)
        elif not sight.edit_of or sight.edit_of in known or not _first_unread(pages.get(sight.edit_of, [])):
            known.add(sight.digest)
    if current in known or not (unread := _first_unread(pages.get(current, []))):
        return
    if sights and sights[-1].digest != current and current not in pages:
        raise ToolError(STALE)
    where = f", starting at {page_arguments(unread)}" if unread > (1, 1) else ""
    raise ToolError(
        "Nothing was written: this would replace text that you have not read, or that is no longer in this "
        "conversation. To change a part, edit just that part. To replace all of it, first read it to its end with "
        f"read_file{where}, and write it once you have seen the result."
    )


def _first_unread(pages: list[Sight]) -> tuple[int, int] | None:
    reached = 1, 1
    for page in sorted(pages, key=lambda page: page.start or (1, 1)):
        if page.start and page.start > reached:
            break
        if page.until is None:
            return None
        reached = max(reached, page.until)
    return reached


def _refuse_elision(old: str, new: str, written: str) -> None:
    from yuuki_runtime.tools.files.elisions import find_elision, has_remark

    if has_remark(written) and (elision := find_elision(old, new)):
        raise ToolError(
            f"Nothing was written: {elision.remark!r} stands where {elision.lost_lines} lines of the file were. Text "
            "is written exactly as given, so they would be lost. Write them out, or edit only the lines "
            "that change. If you do mean to delete them, delete them first, and add that remark in another edit."
        )


def _require_workspace(ctx: ToolContext, path: Path) -> None:
    if path.is_relative_to(ctx.workspace) and not ctx.workspace.is_dir():
        raise ToolError(f"The workspace {ctx.workspace} no longer exists, so nothing was written. Tell the user.")
