"""Notes in plain Markdown, the user's and each workspace's, that last from session to session.

They go into the system prompt. The model changes them with a tool, which is a file write like any other.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec
from anyio import to_thread

from yuuki_runtime.config.files import UnusableError, line_ending, replace_file, text_of
from yuuki_runtime.extensions.context import ExtensionContext, Offer
from yuuki_runtime.language import N_
from yuuki_runtime.protocol.conversation import FileIntent
from yuuki_runtime.protocol.limits import KIB
from yuuki_runtime.protocol.needs import Need, WritePath
from yuuki_runtime.tools.base import Action, Arguments, Tool, ToolContext, ToolError, ToolResult
from yuuki_runtime.tools.files.change import stage_change
from yuuki_runtime.tools.files.disk import current_bytes, has_digest, stored_digest

MAX_BYTES = 16 * KIB
MAX_DIGESTS = 100


class Memory:
    async def offer(self, context: ExtensionContext) -> Offer:
        files, sections = {}, []
        for scope, path in zip(("user", "workspace"), context.places.memory, strict=True):
            file = files[scope] = _MemoryFile(path, f"{context.places.artifacts}/memory-{scope}.json")
            if os.access(path, os.F_OK):
                await to_thread.run_sync(file.load)
            if file.problem:
                context.report(file.problem)
            if file.shown:
                head = f"Your {scope} memory, in {path}. It may be out of date, and lacks this session's own changes:"
                sections.append(f"{head}\n\n{file.shown}")
        return Offer([_memory_tool(files)], sections)

    async def aclose(self) -> None:
        pass


class _Pin(msgspec.Struct, frozen=True):
    """`shown` stands for the file as long as that has one of these `digests`. None is no file."""

    shown: str
    digests: list[str | None]


class _MemoryFile:
    """A session's own writes are in its messages already, and showing them again would cost it the provider's cache.

    So before such a write, the text as it is shown gets pinned. Anyone else's change to the file ends the pin.
    """

    def __init__(self, path: str, pin_file: str) -> None:
        self.path = path
        self.problem = ""
        self._pin_file = pin_file
        self._pin = _Pin("", [None])

    @property
    def shown(self) -> str:
        return self._pin.shown

    def load(self) -> None:
        try:
            data = current_bytes(Path(self.path))
            text = text_of(data or b"").strip()
        except UnusableError as error:
            self.problem = N_("The memory in {path} is left out: it {error}.").format(path=self.path, error=error)
        except (OSError, ToolError) as error:
            self.problem = N_("The memory in {path} is left out: it cannot be read: {error}").format(
                path=self.path, error=error
            )
        else:
            now = None if data is None else stored_digest(data)
            self._pin = _Pin(self._bounded(text), [now])
            with suppress(OSError, msgspec.DecodeError):
                stored = msgspec.json.decode(Path(self._pin_file).read_bytes(), type=_Pin)
                if any(has_digest(data, each) for each in stored.digests):
                    self._pin = stored
                else:
                    Path(self._pin_file).unlink()

    def pin(self, write: FileIntent) -> None:
        if write.before in self._pin.digests:
            self._pin = _Pin(self.shown, [*self._pin.digests[-MAX_DIGESTS:], write.after])
            # Without a pin, only the cache is lost.
            with suppress(OSError):
                replace_file(Path(self._pin_file), msgspec.json.encode(self._pin))

    def _bounded(self, text: str) -> str:
        if len(data := text.encode()) <= MAX_BYTES:
            return text
        self.problem = N_("The model is shown only the first 16 KiB of the memory in {path}. Shorten it.").format(
            path=self.path
        )
        return data[:MAX_BYTES].decode(errors="ignore") + "\n[The rest is left out. Read the file if you need it.]"


class MemoryArgs(Arguments, frozen=True):
    new_text: str
    old_text: str = ""
    scope: Literal["workspace", "user"] = "workspace"


def memory(args: MemoryArgs) -> None:
    """Save a short, lasting fact or preference for later sessions; never a secret. Adds new_text as a line, or puts it
    in place of old_text. The scope user holds in every workspace."""


def _memory_tool(files: Mapping[str, _MemoryFile]) -> Tool[MemoryArgs]:
    def need(args: MemoryArgs, ctx: ToolContext) -> Need:
        return WritePath(str(ctx.resolve(files[args.scope].path)))

    return Tool(memory, need, lambda args, ctx: _stage(files[args.scope], args, ctx))


async def _stage(file: _MemoryFile, args: MemoryArgs, ctx: ToolContext) -> Action:
    # Neither kind of change can overwrite what someone else has written since the last one.
    ctx.seen.pop(file.path, None)
    rewrite = partial(_rewrite, args, file.path)
    action = await stage_change(ctx, file.path, "", rewrite, (args.old_text, args.new_text))

    async def perform() -> ToolResult:
        if action.intent:
            await to_thread.run_sync(file.pin, action.intent)
        return await action.perform()

    return replace(action, perform=perform)


def _rewrite(args: MemoryArgs, path: str, text: str | None) -> tuple[str, str]:
    old, added = text or "", args.new_text.replace("\r\n", "\n").strip()
    note = ""
    if args.old_text:
        from yuuki_runtime.tools.editing.edits import apply_edit

        new, _, _, note = apply_edit(old, args.old_text, args.new_text, name=path)
    elif not added:
        raise ToolError("new_text is empty. To forget something, give it as old_text.")
    else:
        gap = "\n" if old and not old.endswith(("\n", "\r")) else ""
        new = old + f"{gap}{added}\n".replace("\n", line_ending(old))
    if len(new.encode(errors="replace")) > max(MAX_BYTES, len(old.encode())):
        raise ToolError(f"Memory holds 16 KiB, and this would pass that. Shorten or remove older notes in {path}.")
    return new, note
