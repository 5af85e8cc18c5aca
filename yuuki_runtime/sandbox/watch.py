"""Notices changes to the files that run code later but are not read-only in the sandbox."""

import os
from collections.abc import Iterable
from contextlib import suppress

from yuuki_runtime.system.places import PROJECT_CODE_LATER

MAX_NAMED = 10
_FIRST_NAMES = {relative.partition("/")[0] for relative in PROJECT_CODE_LATER}


def versions(notable: Iterable[str]) -> dict[str, tuple[int, int]]:
    found: dict[str, tuple[int, int]] = {}
    for folder in {os.path.dirname(path) for path in notable if os.path.basename(path) in _FIRST_NAMES}:
        for path in (f"{folder}/{relative}" for relative in PROJECT_CODE_LATER):
            with suppress(OSError):
                for file in [f"{path}/{name}" for name in os.listdir(path)] if os.path.isdir(path) else [path]:
                    info = os.lstat(file)
                    found[file] = info.st_ino, info.st_ctime_ns
    return found


def changes(before: dict[str, tuple[int, int]], after: dict[str, tuple[int, int]], workspace: str) -> list[str]:
    """A sentence, if there are any."""
    names = sorted(path.removeprefix(f"{workspace}/") for path in after if before.get(path) != after[path])
    listed = ", ".join(map(repr, names[:MAX_NAMED])) + " and others" * (len(names) > MAX_NAMED)
    return [f"Changed meanwhile, and able to make code run later: {listed}. Tell the user."] if names else []
