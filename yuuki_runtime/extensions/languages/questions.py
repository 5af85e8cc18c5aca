"""What a session asks of language servers, and how the model is told their answers."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio
from anyio import to_thread

from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.extensions.containment import GetSandbox, start_contained
from yuuki_runtime.extensions.context import ExtensionContext
from yuuki_runtime.extensions.languages.disk import MAX_FILE_BYTES, installed_packages, source_text
from yuuki_runtime.extensions.languages.pool import LanguageServer, ServerPool
from yuuki_runtime.extensions.languages.programs import installed
from yuuki_runtime.policy.covered import TOO_MANY, to_hide
from yuuki_runtime.policy.policy import Policy
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.displays import Match, MatchesDisplay
from yuuki_runtime.protocol.needs import Opening, ReadPath
from yuuki_runtime.system.places import within
from yuuki_runtime.system.processes import Child
from yuuki_runtime.tools.base import ToolContext, ToolError, ToolResult
from yuuki_runtime.tools.files.reading import lookalike_notes, missing

if TYPE_CHECKING:
    from yuuki_runtime.extensions.languages.client import CodeError, ServerClient

WRITE_WAIT_SECONDS = 1.2
TOOL_WAIT_SECONDS = 30
SHOWN_NEW_ERRORS = 10
SHOWN_LINES = 100
LINE_CHARACTERS = 240
TRIED_OCCURRENCES = 20

T = TypeVar("T")


@dataclass(slots=True)
class UnreportedWrite:
    """`old` is the file before the first write whose errors the model has not been told."""

    old: str | None
    new: str = ""
    server: str = ""
    answer: "asyncio.Future[list[CodeError] | ToolError] | None" = None
    is_promised: bool = False


@dataclass(frozen=True, slots=True)
class Questions:
    pool: ServerPool
    context: ExtensionContext
    policy: Policy
    get_sandbox: GetSandbox
    has_sandbox: Callable[[], Awaitable[bool]]

    async def news(self, ctx: ToolContext, unreported: dict[str, UnreportedWrite]) -> str:
        """The errors that this call's writes brought, and those of earlier ones that have come in since."""
        # A server that is behind already is not waited for.
        is_prompt: dict[LanguageServer, bool] = {}
        awaited = []
        for path, old, new, parses in ctx.written:
            try:
                server = await self._server(path)
            except ToolError:
                continue
            earlier = unreported.get(path)
            if earlier and earlier.answer:
                earlier.answer.cancel()
            write = unreported[path] = UnreportedWrite(earlier.old if earlier else old and _plain(old), _plain(new))
            # After a syntax error, the rest would be noise.
            if parses and len(new) <= MAX_FILE_BYTES:
                is_prompt.setdefault(server, not server.is_busy)
                answer = _ask_new_errors(server, path, write)
                awaited += [answer] if is_prompt[server] else []
        if awaited:
            await asyncio.wait(awaited, timeout=WRITE_WAIT_SECONDS)
        lines = [line for path in [*unreported] for line in await self._report(ctx, path, unreported)]
        return well_formed("".join(f"\n{line}" for line in lines))

    async def _report(self, ctx: ToolContext, path: str, unreported: dict[str, UnreportedWrite]) -> list[str]:
        if not ((write := unreported.get(path)) and write.answer):
            return []
        name = ctx.shown(Path(path))
        if not write.answer.done():
            was_promised, write.is_promised = write.is_promised, True
            return [] if was_promised else [f"[{write.server} is still checking {name}. A later result will tell.]"]
        del unreported[path]
        if isinstance(errors := write.answer.result(), ToolError):
            self.context.report(str(errors))
            return [f"[{name} was not checked. {errors}]"] if write.is_promised else []
        if not ctx.may_read(path) or await to_thread.run_sync(source_text, path) != write.new:
            return [f"[{name} has changed since, so it was not checked.]"] if write.is_promised else []
        if not errors:
            return [f"[{write.server} found no new errors in {name}.]"] if write.is_promised else []
        lines = [f"{name}:{line}: {_brief(message)}" for line, message in errors]
        return [f"New errors, according to {write.server}:", *_at_most(SHOWN_NEW_ERRORS, lines)]

    async def answer(self, ctx: ToolContext, action: str, typed: str, line: int, symbol: str) -> ToolResult:
        path = str(ctx.resolve(typed))
        if (text := await to_thread.run_sync(source_text, path)) is None:
            if not os.path.exists(path):
                raise await to_thread.run_sync(missing, ctx, typed)
            raise ToolError("`path` must be a source file of at most 2 MiB.")
        server, notes = await self._server(path), lookalike_notes(ctx, typed)
        if action == "diagnostics":
            errors = await _awaited(server, server.ask(lambda client: client.errors(path, text)))
            matches = [Match(ctx.shown(Path(path)), number, _brief(message)) for number, message in errors]
            nothing = f"{server.program.name} finds no errors in this file."
        else:
            at, befores = _find_symbol(text, symbol, line)
            if at != line:
                notes.append(f"[This is for the {symbol} on line {at}.]")

            async def locate(client: "ServerClient") -> list[tuple[str, int]]:
                # Only the server knows which occurrences are in a string or a comment.
                for before in befores:
                    if found := await client.locate(path, text, at, before, references=action == "references"):
                        return found
                return []

            places = await _awaited(server, server.ask(locate))
            matches = await to_thread.run_sync(self._with_source, ctx, places)
            if withheld := len(places) - len(matches):
                notes.append(f"[{withheld} in protected files were withheld.]")
            nothing = "" if places else f"{server.program.name} finds no {action} for {symbol}. Try search_text."
        lines = _at_most(SHOWN_LINES, [f"{match.path}:{match.line}: {match.text}" for match in matches])
        more = len(matches) > SHOWN_LINES
        display = MatchesDisplay(pattern=symbol or action, matches=matches[:SHOWN_LINES], more=more)
        return ToolResult("\n".join(filter(None, [*(lines or [nothing]), *notes])), display)

    def _with_source(self, ctx: ToolContext, places: list[tuple[str, int]]) -> list[Match]:
        @cache
        def lines_of(path: str) -> list[str] | None:
            """None if not even its name may be told."""
            real = os.path.realpath(path)
            if ctx.may_read(real):
                return (source_text(real) or "").split("\n")
            is_library = not (within(real, str(ctx.workspace)) or self.policy.places.is_secret(real))
            return [] if is_library and self.policy.judge("code", ReadPath(real)).decision != "deny" else None

        return [
            Match(ctx.shown(Path(path)), line, _brief("".join(lines[line - 1 : line])))
            for path, line in places
            if (lines := lines_of(path)) is not None
        ]

    def _hidden(self) -> tuple[str, ...]:
        """A server's messages quote what it has read, so it must not read what the model may not."""
        if not (patterns := self.policy.unreadable()):
            return ()
        hidden = to_hide(patterns, self.policy.places, self.policy.writable, builds=True)
        if not hidden.complete:
            raise ToolError(f"No language server is started. {TOO_MANY} Use search_text.")
        return hidden.mounts

    async def _server(self, path: str) -> LanguageServer:
        context, workspace = self.context, self.context.session.workspace
        env = await context.environment()
        programs = await to_thread.run_sync(installed, context.settings.lsp, env)
        if not (program := next((x for x in programs if path.lower().endswith(x.endings)), None)):
            endings = " ".join(dict.fromkeys(ending for x in programs for ending in x.endings)) or "none"
            raise ToolError(f"No language server is set up for this file, only for: {endings}. Use search_text.")
        if not within(path, workspace):
            raise ToolError("Language servers only know the files of the workspace. Use search_text.")
        # Most of them load plugins, build scripts or an interpreter from the project.
        if self.policy.mode != "full" and not await self.has_sandbox():
            raise ToolError("With no sandbox, language servers run only in full mode. Use search_text.")
        hides = await to_thread.run_sync(self._hidden)
        setup = await to_thread.run_sync(installed_packages, workspace)

        def start(argv: Sequence[str], stderr: int) -> AbstractAsyncContextManager[Child]:
            opens = [Opening(os.path.realpath(argv[0]), "read")]
            if program.name == "rust-analyzer":
                # It has to build the project's macros, and cannot write in the workspace.
                argv = ["/bin/sh", "-c", 'CARGO_TARGET_DIR="${TMPDIR:-/tmp}/rust-analyzer" exec "$@"', "sh", *argv]
            return start_contained(
                self.get_sandbox, context.launcher, opens, argv, workspace, env, stdin=True, stderr=stderr, hides=hides
            )

        place = program, workspace, hides, context.places.extra_dirs, env.get("PATH"), env.get("VIRTUAL_ENV")
        return self.pool.get(place, LanguageServer(program, workspace, setup, start), context.settings.lsp.stop_after)


def _ask_new_errors(
    server: LanguageServer, path: str, write: UnreportedWrite
) -> "asyncio.Future[list[CodeError] | ToolError]":
    write.server = server.program.name
    write.answer = server.ask(lambda client: client.new_errors(path, write.old, write.new))
    return write.answer


async def _awaited(server: LanguageServer, answer: "asyncio.Future[T | ToolError]") -> T:
    with anyio.move_on_after(TOOL_WAIT_SECONDS):
        if isinstance(outcome := await answer, ToolError):
            raise ToolError(f"{outcome} Use search_text, or the project's own checks.")
        return outcome
    raise ToolError(f"{server.program.name} is not ready yet. Ask again later, or use search_text.")


def _find_symbol(text: str, symbol: str, near: int) -> tuple[int, list[str]]:
    """The nearest line that has it, and what precedes its last part at each occurrence there, as `a.` does in `a.b`."""
    if not (names := [*re.finditer(r"[\w$]+", symbol)]):
        raise ToolError("Give `symbol`, a name as it is written on `line` of the file.")
    lines = sorted(enumerate(text.split("\n"), 1), key=lambda each: abs(each[0] - near))
    for start in (names[0].start(), names[-1].start()):
        pattern = re.compile(rf"(?<![\w$]){re.escape(symbol[start : names[-1].end()])}(?![\w$])")
        for number, line in lines:
            if found := [*islice(pattern.finditer(line), TRIED_OCCURRENCES)]:
                return number, [line[: each.end() - len(names[-1][0])] for each in found]
    raise ToolError(f"{symbol} is not in this file. Give a file that uses it, which search_text can find.")


def _plain(text: str) -> str:
    """As `source_text` would read it."""
    return re.sub(r"\r\n?", "\n", well_formed(text).removeprefix("\ufeff"))


def _brief(text: str) -> str:
    # A cut could leave half of a secret, which would no longer be recognised.
    text = " ".join(KNOWN.redact(well_formed(text)).split())
    return text if len(text) <= LINE_CHARACTERS else f"{text[:LINE_CHARACTERS]}…"


def _at_most(count: int, lines: list[str]) -> list[str]:
    return lines if len(lines) <= count else [*lines[:count], f"[{len(lines) - count} more]"]
