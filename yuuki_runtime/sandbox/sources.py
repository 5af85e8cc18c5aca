"""The files and folders that are made to be shown to commands in place of real ones, and how long each is kept."""

import os
import shutil
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from weakref import WeakKeyDictionary

from yuuki_runtime.sandbox.layout import Layout

MAX_UNUSED = 256


class Sources:
    """Each stays for as long as a layout that took it exists. Of the rest, the last used stay for later commands."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        # The last used come last.
        self._paths: dict[Hashable, str] = {}
        self._taken: WeakKeyDictionary[Layout, set[Hashable]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def take(self, layout: Layout, key: Hashable, make: Callable[[str], object]) -> str:
        """The path of the one for `key`. If there is none, `make` is given the path at which to make it."""
        with self._lock:
            if layout not in self._taken:
                self._drop_unused()
            if not ((path := self._paths.pop(key, None)) and os.path.exists(path)):
                os.makedirs(self._folder, 0o700, exist_ok=True)
                make(path := f"{self._folder}/source-{os.urandom(8).hex()}")
            self._paths[key] = path
            self._taken.setdefault(layout, set()).add(key)
            return path

    def _drop_unused(self) -> None:
        used = {key for keys in self._taken.values() for key in keys}
        for key in [key for key in self._paths if key not in used][:-MAX_UNUSED]:
            with suppress(OSError):
                (shutil.rmtree if os.path.isdir(path := self._paths.pop(key)) else os.unlink)(path)
