"""The runtime's side of a walk or a search.

The work runs in a process of its own. There a cancel can end it in the middle of a regular expression, and closing
a file cannot drop the locks that the runtime holds on its store.
"""

import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from anyio import to_thread
from msgspec import Meta

from yuuki_runtime.interpreter import OWN_LOADER
from yuuki_runtime.system.workers import WorkerError, WorkerSpec
from yuuki_runtime.tools.base import ToolContext, ToolError
from yuuki_runtime.tools.files.lookalikes import lookalike_key
from yuuki_runtime.tools.files.reading import lookalike_notes, missing

Glob = Annotated[str, Meta(description="Such as *.py or src/**/*.{ts,tsx}. Without a slash it matches at any depth.")]

TIMEOUT_SECONDS = 60
SHOWN_LOOKALIKES = 10
IGNORED_HINT = "Files that .gitignore excludes were skipped; include_ignored takes them in."
GLOB_HINT = "A glob must match a whole name, or with a slash the whole way from `path`; only ** crosses folders."
# Starting without `site` is several times faster, so the worker is told where its two packages are.
_BOOT = "import sys; sys.path += sys.argv[1:]; from yuuki_runtime.tools.search.worker import main; main()"


async def run_job(
    ctx: ToolContext,
    typed: str,
    glob: str,
    include_ignored: bool,
    query: tuple[Any, ...] | None,
    *,
    by_looks: bool = False,
) -> tuple[Any, list[str]]:
    """The answer of `worker.search`, or with no query that of `worker.find`, and notes for the model."""
    root = ctx.resolve(typed)

    def prepare() -> tuple[WorkerSpec, tuple[object, ...]]:
        if not root.exists():
            raise missing(ctx, typed)
        spec = WorkerSpec(_argv(), OWN_LOADER)
        return spec, (os.fsencode(root), _translate(glob, root, by_looks), include_ignored, query)

    spec, request = await to_thread.run_sync(prepare, abandon_on_cancel=True)
    try:
        answer, skipped = await ctx.workers.ask(spec, request, TIMEOUT_SECONDS)
    except TimeoutError:
        raise ToolError(f"Gave up after {TIMEOUT_SECONDS} s. Narrow the path or simplify the pattern.") from None
    except WorkerError as error:
        raise ToolError(str(error)) from None
    notes = [f"[Skipped {skipped} unreadable folder(s) or name(s) that are not UTF-8.]"] if skipped else []
    return answer, lookalike_notes(ctx, typed) + notes


async def lookalike_hints(ctx: ToolContext, typed: str, glob: str, include_ignored: bool) -> list[str]:
    """For a glob that no file fits. It takes a second walk, which a plain glob is spared."""
    if (glob.isascii() and " " not in glob) or glob.startswith("!"):
        return []
    try:
        (paths, _), _ = await run_job(ctx, typed, glob, include_ignored, None, by_looks=True)
    except ToolError:
        return []
    names = ", ".join(map(repr, named(ctx, paths[:SHOWN_LOOKALIKES])))
    if len(paths) > SHOWN_LOOKALIKES:
        names += " and more"
    return [f"[These look-alikes fit the glob but for spaces or the form of a character: {names}.]"] if paths else []


def named(ctx: ToolContext, paths: list[bytes]) -> list[str]:
    """As `ToolContext.shown` would name them."""
    names = shown(ctx.workspace, paths)
    return list(map(ctx.temp.shown, names)) if ctx.temp else names


def shown(base: Path, paths: list[bytes]) -> list[str]:
    """Relative to `base` where they lie below it. Going through `Path` would take longer than the search."""
    prefix = os.fsencode(base).rstrip(b"/") + b"/"
    return [path.removeprefix(prefix).decode(errors="replace") for path in paths]


@cache
def _argv() -> list[str]:
    origins = [spec.origin for name in ("yuuki_runtime", "rignore") if (spec := find_spec(name)) and spec.origin]
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", _BOOT, *(str(Path(o).parents[1]) for o in origins)]


def _translate(glob: str, root: Path, by_looks: bool) -> tuple[str, bool, bool] | None:
    """A regular expression, whether it is for the path below `root` and not just the name, and `by_looks`."""
    if not glob:
        return None
    from wcmatch import glob as globs

    whole_path, negated = "/" in glob, glob.startswith("!")
    glob = glob.removeprefix("!").removeprefix(f"{root}/").removeprefix("./")
    if glob.startswith(("/", "../", "~/")):
        raise ToolError("A glob is relative to `path`. Put the folder to look in there.")
    if glob.startswith("**/") and "/" not in glob[3:]:
        glob, whole_path = glob[3:], False
    glob = lookalike_key(glob) if by_looks else glob
    try:
        choices, _ = globs.translate(glob, flags=globs.GLOBSTAR | globs.BRACE | globs.DOTGLOB | globs.CASE)
    except Exception as error:  # wcmatch does not export the class that it raises.
        raise ToolError(f"The glob cannot be used: {error}") from None
    regex = "|".join(choices) or "(?!)"
    return f"(?!{regex})" if negated else regex, whole_path, by_looks
