"""Keeps a SQLite database with its journal, since one beside another version of the other is damaged. This blocks."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from yuuki_runtime.system.tracing import status_of
from yuuki_runtime.tools.base import ToolError
from yuuki_runtime.tools.files.disk import open_regular

_JOURNALS = ("-wal", "-journal")
_HEADER = b"SQLite format 3\0"


def torn_apart(going: Collection[str], staying: Collection[str]) -> set[str]:
    """Those paths of `going` that would go back without their partner. `staying` have changed too."""
    found = set()
    for path in going:
        for ending in _JOURNALS:
            database = path.removesuffix(ending)
            journal = database + ending
            if path == journal:
                is_alone = database in staying
            else:
                status = status_of(journal)
                is_alone = journal not in going and (status.st_size > 0 if status else journal in staying)
            if is_alone and _is_database(database):
                found.add(path)
    return found


def _is_database(path: str) -> bool:
    with suppress(OSError, ToolError), open_regular(Path(path)) as file:
        return file.read(len(_HEADER)) == _HEADER
    return False
