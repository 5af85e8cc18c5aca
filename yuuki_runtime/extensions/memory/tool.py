"""The model's way to change memory: a file write like any other, to one of two files."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

from anyio import to_thread

from yuuki_runtime.config.reading import line_ending
from yuuki_runtime.extensions.memory.notebook import MAX_BYTES, Notebook
from yuuki_runtime.protocol.needs import Need, WritePath
from yuuki_runtime.tools.base import Action, Arguments, Tool, ToolContext, ToolError, ToolResult
from yuuki_runtime.tools.edit_file import EditFileArgs, replace_text
from yuuki_runtime.tools.files.change import stage_change


class MemoryArgs(Arguments, frozen=True):
    new_text: str
    old_text: str = ""
    scope: Literal["workspace", "user"] = "workspace"


def memory(args: MemoryArgs) -> None:
    """Save a short, lasting fact or preference for later sessions; never a secret. Adds new_text as a line, or puts it
    in place of old_text. The scope user holds in every workspace."""


def memory_tool(notebooks: Mapping[str, Notebook]) -> Tool[MemoryArgs]:
    def need(args: MemoryArgs, ctx: ToolContext) -> Need:
        return WritePath(str(ctx.resolve(notebooks[args.scope].path)))

    return Tool(memory, need, lambda args, ctx: _stage(notebooks[args.scope], args, ctx))


async def _stage(notebook: Notebook, args: MemoryArgs, ctx: ToolContext) -> Action:
    # Neither kind of change can overwrite what someone else has written since the last one.
    ctx.seen.pop(notebook.path, None)
    rewrite = partial(_rewrite, args, notebook.path)
    action = await stage_change(ctx, notebook.path, "", rewrite, (args.old_text, args.new_text))

    async def perform() -> ToolResult:
        if action.intent:
            await to_thread.run_sync(notebook.pin, action.intent)
        return await action.perform()

    return replace(action, perform=perform)


def _rewrite(args: MemoryArgs, path: str, text: str | None) -> tuple[str, str]:
    old, added = text or "", args.new_text.replace("\r\n", "\n").strip()
    if args.old_text:
        new, _ = replace_text(EditFileArgs(path, args.old_text, args.new_text), old)
    elif not added:
        raise ToolError("new_text is empty. To forget something, give it as old_text.")
    else:
        gap = "\n" if old and not old.endswith(("\n", "\r")) else ""
        new = old + f"{gap}{added}\n".replace("\n", line_ending(old))
    if len(new.encode(errors="replace")) > max(MAX_BYTES, len(old.encode())):
        raise ToolError(f"Memory holds 16 KiB, and this would pass that. Shorten or remove older notes in {path}.")
    return new, ""
