"""What a write has broken, for its result."""

import re
from pathlib import Path

from anyio import to_thread

from yuuki_runtime.interpreter import OWN_PYTHON
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.system.processes import SupervisorLostError
from yuuki_runtime.system.workers import WorkerError, WorkerSpec, python_module
from yuuki_runtime.tools.base import ToolContext, WrittenFile
from yuuki_runtime.tools.files.notebooks import python_cells

MAX_CHARACTERS = MIB
SYNTAX_SECONDS = 3
SHOWN_ERRORS = 5

_ENDINGS = {
    "python": ".py .pyi",
    "ipython": ".ipynb",
    "javascript": ".js .jsx .mjs .cjs",
    "typescript": ".ts .mts .cts",
    "tsx": ".tsx",
    "rust": ".rs",
    "go": ".go",
    "java": ".java",
    "c": ".c .h .cc .cpp .cxx .hh .hpp .hxx",
    "swift": ".swift",
    "shell": ".sh .bash",
    "json": ".json",
    "jsonc": ".jsonc",
    "toml": ".toml",
    "yaml": ".yaml .yml",
}
_LANGUAGES = {ending: language for language, endings in _ENDINGS.items() for ending in endings.split()}
# Many programs allow comments in a `.json` file, so only these are held to the standard.
_STRICT_JSON = r"package(-lock)?\.json|composer\.json"


def language_of(path: Path) -> str | None:
    language = _LANGUAGES.get(path.suffix.lower())
    return "jsonc" if language == "json" and not re.fullmatch(_STRICT_JSON, path.name) else language


async def mistakes_after_write(ctx: ToolContext, path: Path, old: str | None, new: str) -> str:
    """Lines to append to the result, each after a line break, or nothing. `old` is None for a new file.

    Call it once the file is written, and only if the model may read that file. It takes a bounded time and never fails.
    """
    errors = await _syntax_errors(ctx, path, old or "", new)
    ctx.written.append(WrittenFile(str(path), old, new, parses=not errors))
    if not errors:
        return ""
    name = ctx.shown(path)
    lines = [f"{name}:{line}: {words}" if line else f"{name}: {words}" for line, words in errors[:SHOWN_ERRORS]]
    return well_formed("\n".join(["", "The file was written, but has new syntax errors:", *lines]))


async def _syntax_errors(ctx: ToolContext, path: Path, old: str, new: str) -> list[tuple[int, str]]:
    if not (language := language_of(path)) or old == new:
        return []
    parts = await to_thread.run_sync(_changed_cells, old, new) if language == "ipython" else [(0, old, new)]
    if not (parts := [part for part in parts if max(map(len, part[1:])) <= MAX_CHARACTERS]):
        return []
    spec = WorkerSpec(python_module("yuuki_runtime.tools.files.syntax_worker"), OWN_PYTHON)
    try:
        return list(await ctx.workers.ask(spec, (language, parts), SYNTAX_SECONDS))
    except (WorkerError, TimeoutError, OSError, SupervisorLostError):
        return []


def _changed_cells(old: str, new: str) -> list[tuple[int, str, str]]:
    """For each, the line before it, and its old and new source."""
    before, after = python_cells(old), python_cells(new)
    known, by_id = {cell.source for cell in before}, {cell.id or at: cell.source for at, cell in enumerate(before)}
    return [(x.start, by_id.get(x.id or at, ""), x.source) for at, x in enumerate(after) if x.source not in known]
