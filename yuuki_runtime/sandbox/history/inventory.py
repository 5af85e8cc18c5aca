"""Lists the files of a git folder that hold history. None of them can make git run a program."""

import os
import re
import stat
from contextlib import suppress

from yuuki_runtime.sandbox.history.folder import Folder
from yuuki_runtime.sandbox.survey import settled_version

# Each name, with something that changes when the file does.
Files = dict[str, object]

MAX_DEPTH = 32
# A stored file is named after its content, so it is never rightly changed.
is_stored = re.compile(r"objects/(?:[0-9a-f]{2}/[0-9a-f]+|pack/[\w-]+\.(?:pack|idx|promisor))|lfs/objects/.+").fullmatch
_OF_A_CHECKOUT = r"HEAD|index|sharedindex\.\w+|logs(?:/.+)?|reftable(?:/.+)?"
_SHARED = r"packed-refs|shallow|refs(?:/.+)?|objects(?:/(?:[0-9a-f]{2}|pack|info|info/alternates))?|lfs(?:/objects)?"


class Inventory:
    def __init__(self, folder: Folder, worktree: str) -> None:
        """`worktree` is a pattern for the linked worktrees whose own files count too."""
        self._folder = folder
        linked = rf"|worktrees(?:/{worktree}(?:/(?:{_OF_A_CHECKOUT}))?)?" if worktree else ""
        self._wanted = re.compile(rf"(?!.*\.lock\Z)(?:{_OF_A_CHECKOUT}|{_SHARED}{linked})").fullmatch
        self._unchanged: dict[str, tuple[object, Files]] = {}

    def take(self) -> Files:
        files: Files = {}
        self._add("", files)
        return files

    def _add(self, prefix: str, files: Files) -> None:
        with suppress(FileNotFoundError), self._folder.entered(prefix) as descriptor, os.scandir(descriptor) as entries:
            for entry in entries:
                if (stored := is_stored(name := prefix + entry.name)) or self._wanted(name):
                    with suppress(FileNotFoundError, NotADirectoryError):
                        info = entry.stat(follow_symlinks=False)
                        if stat.S_ISREG(info.st_mode):
                            # Git touches an object that it would otherwise write again.
                            files[name] = info.st_ino if stored else (info.st_ino, info.st_mtime_ns, info.st_size)
                        elif stat.S_ISDIR(info.st_mode) and name.count("/") < MAX_DEPTH:
                            self._add_folder(name, info, files)

    def _add_folder(self, name: str, info: os.stat_result, files: Files) -> None:
        if not name.startswith("objects/") or name == "objects/info":
            return self._add(f"{name}/", files)
        version, (known, found) = settled_version(info), self._unchanged.get(name, (None, {}))
        if version is None or version != known:
            found = {}
            self._add(f"{name}/", found)
            self._unchanged[name] = version, found
        return files.update(found)
