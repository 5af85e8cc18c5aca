"""Git's refs and reflogs as files, which can be read even when git no longer knows the repository."""

import os
import re
import time
from collections.abc import Iterable

from yuuki_runtime.sandbox.history.folder import Folder

DROPPED = "refs/yuuki/dropped"
_ID = "[0-9a-f]{40,64}"
is_valid = re.compile(rf"{_ID}\s*|ref: refs/\S+\s*".encode()).fullmatch


def packed(content: bytes) -> dict[str, str]:
    """Ids by name, from the content of `packed-refs`."""
    return {name: value for value, name in re.findall(rf"(?m)^({_ID}) (refs/(?!.*\.\.)\S+)$", os.fsdecode(content))}


def tips(folder: Folder, names: Iterable[str]) -> dict[str, str]:
    loose = ((name, os.fsdecode(folder.read(name)).strip()) for name in names if name.startswith("refs/"))
    return packed(folder.read("packed-refs")) | {name: value for name, value in loose if re.fullmatch(_ID, value)}


def branch_in(head: bytes) -> str | None:
    found = re.fullmatch(r"ref: (refs/heads/(?!.*\.\.)[^\s\0]+)\s*", os.fsdecode(head))
    return found[1] if found else None


def logged(folder: Folder, name: str) -> list[str]:
    return re.findall(rf"(?m)^{_ID} ({_ID}) ", os.fsdecode(folder.read(f"logs/{name}")))


def keep(folder: Folder, commits: dict[str, str]) -> None:
    """Each goes into one reflog, with its label, so that git keeps it for a while and then lets it expire."""
    log = folder.read(f"logs/{DROPPED}")
    previous = "".join(logged(folder, DROPPED)[-1:])
    for commit, label in commits.items():
        log += os.fsencode(f"{previous or '0' * len(commit)} {commit} Yuuki <> {int(time.time())} +0000\t{label}\n")
        previous = commit
    folder.write(f"logs/{DROPPED}", log)
    folder.write(DROPPED, f"{previous}\n".encode())
