"""The digests that the user has accepted, by project folder. The file is in Yuuki's data, which no sandbox sees."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from yuuki_runtime.config.files import locked, replace_file
from yuuki_runtime.config.home import Home

MAX_PER_PROJECT = 2000
LOCK_SECONDS = 10
# A digest ends in that of the entry alone, which recognises an accepted entry whose scripts have changed.
ENTRY_DIGITS = 16


class Guard(NamedTuple):
    """A project's hook that can keep a call or a prompt back. `file` is below the project."""

    entry: str
    file: str
    command: str
    matcher: str
    condition: str
    # The entries that already waited while it was there, and so are not its successors.
    beside: list[str]
    event: str = "PreToolUse"


def entry_of(digest: str) -> str:
    return digest[-ENTRY_DIGITS:]


def guards(home: Home, project: str) -> list[Guard]:
    return _read(_guards_file(home), Guard).get(project, [])


def keep_guards(home: Home, project: str, kept: list[Guard]) -> None:
    """Raises `OSError`."""
    _change(_guards_file(home), Guard, project, lambda _: kept)


def accepted(home: Home, project: str) -> list[str]:
    return _read(_file(home), str).get(project, [])


def change(home: Home, project: str, edit: Callable[[list[str]], list[str]]) -> None:
    """Raises `OSError`."""
    _change(_file(home), str, project, lambda digests: list(dict.fromkeys(edit(digests)))[-MAX_PER_PROJECT:])


def _change(path: Path, kind: Any, project: str, edit: Callable[[list[Any]], list[Any]]) -> None:
    with locked(path.with_suffix(".lock"), LOCK_SECONDS):
        projects = _read(path, kind)
        projects[project] = edit(projects.get(project, []))
        kept = {folder: items for folder, items in projects.items() if items}
        replace_file(path, msgspec.json.format(msgspec.json.encode(kept)))


def _file(home: Home) -> Path:
    return home.data / "trust.json"


def _guards_file(home: Home) -> Path:
    return home.data / "trust-guards.json"


def _read(path: Path, kind: Any) -> dict[str, list[Any]]:
    """A damaged file trusts nothing."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, list[kind]])
    except (OSError, ValueError, msgspec.DecodeError):
        return {}
