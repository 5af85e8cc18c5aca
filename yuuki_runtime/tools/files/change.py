"""A change to one file: worked out in full first, then written exactly so or not at all."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from anyio import to_thread
from msgspec.structs import replace

from yuuki_runtime.config.redaction import KNOWN, PLACEHOLDER
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.conversation import FileIntent
from yuuki_runtime.protocol.displays import DiffDisplay
from yuuki_runtime.tools.base import HIDDEN_KEY, Action, ToolContext, ToolError, ToolResult
from yuuki_runtime.tools.files.diff import diff_display
from yuuki_runtime.tools.files.disk import STALE, current_bytes, digest, replace_file, replaceable
from yuuki_runtime.tools.files.text import encoding_for

# From a file's text (None if there is no file) to its new text and a remark for the model.
Rewrite = Callable[[str | None], tuple[str, str]]


async def stage_change(ctx: ToolContext, typed: str, encoding: str, rewrite: Rewrite, own: tuple[str, str]) -> Action:
    """`own` is the old and new text as far as the call's own arguments give them."""
    if typed.endswith("/"):
        raise ToolError("The path ends in a slash, so it names a folder. Give the file's name.")
    path = ctx.resolve(typed)
    # The intent holds the path, and is stored as JSON.
    if well_formed(str(path)) != str(path):
        raise ToolError("The file's real path is not valid UTF-8. Change or rename it with shell.")
    stage = partial(_stage_discreetly, ctx, path, encoding, rewrite, own)
    return await to_thread.run_sync(stage, abandon_on_cancel=True)


def _stage_discreetly(ctx: ToolContext, path: Path, encoding: str, rewrite: Rewrite, own: tuple[str, str]) -> Action:
    """Staging comes before approval, so neither its diff nor its errors may give away a protected file."""
    if str(path) in ctx.seen or ctx.may_read(str(path)) or not path.exists():
        return _stage(ctx, path, encoding, rewrite, None)
    preview = replace(diff_display(ctx.shown(path), *own), withheld=True)
    try:
        return _stage(ctx, path, encoding, rewrite, preview)
    except ToolError as error:
        return Action(partial(_fail, error), preview)


async def _fail(error: ToolError) -> ToolResult:
    raise error


def _stage(ctx: ToolContext, path: Path, encoding_name: str, rewrite: Rewrite, preview: DiffDisplay | None) -> Action:
    _require_workspace(ctx, path)
    old_data = current_bytes(path)
    before = None if old_data is None else digest(old_data)
    if before and ctx.seen.get(str(path), before) != before:
        raise ToolError(STALE)
    replaceable(path)
    encoding = encoding_for(encoding_name, old_data)
    old = None if old_data is None else encoding.decode(old_data)
    new, remark = rewrite(old)
    if _writes_placeholder(old or "", new):
        raise ToolError(f"Nothing was written. {HIDDEN_KEY}")
    data = encoding.encode(new)
    folders = () if before else tuple(str(folder) for folder in path.parents if not folder.exists())
    intent = FileIntent(str(path), before, digest(data), folders)
    display = preview or diff_display(ctx.shown(path), old, new)

    def write() -> None:
        _require_workspace(ctx, path)
        replace_file(path, data, before)

    async def perform() -> ToolResult:
        await to_thread.run_sync(write)
        # Leave to write a file is not leave to read it, which an entry in `seen` would imply.
        if not display.withheld:
            ctx.seen[str(path)] = intent.after
        verb = "Created" if old is None else "Changed"
        return ToolResult(f"{verb} {display.path} (+{display.added} -{display.removed}). {remark}".strip(), display)

    return Action(perform, display, intent)


def _writes_placeholder(old: str, new: str) -> bool:
    """In a file that already quotes the placeholder, it could take a secret's place without adding to the count."""

    def secrets_in(text: str) -> int:
        return KNOWN.redact(text).count(PLACEHOLDER) - text.count(PLACEHOLDER)

    return PLACEHOLDER in new and (new.count(PLACEHOLDER) > old.count(PLACEHOLDER) or secrets_in(new) < secrets_in(old))


def _require_workspace(ctx: ToolContext, path: Path) -> None:
    if path.is_relative_to(ctx.workspace) and not ctx.workspace.is_dir():
        raise ToolError(f"The workspace {ctx.workspace} no longer exists, so nothing was written. Tell the user.")
