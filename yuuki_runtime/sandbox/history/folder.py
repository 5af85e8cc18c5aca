"""Files below a folder that a command can write. No link is followed, or it could steer the runtime's writes."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, BufferedWriter

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_CHUNK = 1024 * 1024


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        self._descriptor = os.open(path, _FOLDER)
        if os.path.realpath(path) != path or not os.path.samestat(os.lstat(path), os.fstat(self._descriptor)):
            self.close()
            raise NotADirectoryError(path)

    def close(self) -> None:
        os.close(self._descriptor)

    @contextmanager
    def entered(self, relative: str, *, create: bool = False) -> Iterator[int]:
        """With `create`, whatever else is in a folder's place is removed."""
        descriptor = os.dup(self._descriptor)
        try:
            for name in filter(None, relative.split("/")):
                try:
                    inner = os.open(name, _FOLDER, dir_fd=descriptor)
                except OSError:
                    if not create:
                        raise
                    with suppress(OSError):
                        os.unlink(name, dir_fd=descriptor)
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=descriptor)
                    inner = os.open(name, _FOLDER, dir_fd=descriptor)
                os.close(descriptor)
                descriptor = inner
            yield descriptor
        finally:
            os.close(descriptor)

    def read(self, name: str) -> bytes:
        """Nothing, unless it is a regular file."""
        try:
            with self._opened(name) as file:
                return file.read()
        except OSError:
            return b""

    def write(self, name: str, content: bytes) -> None:
        with self._replacing(name) as file:
            file.write(content)

    def remove(self, name: str) -> None:
        with suppress(OSError), self.entered(os.path.dirname(name)) as parent:
            os.unlink(os.path.basename(name), dir_fd=parent)

    def take(self, name: str, source: "Folder", *, link: bool) -> None:
        """Make `name` what it is in `source`. Where there are no hard links, it is copied all the same."""
        folder, base = os.path.split(name)
        if link:
            with suppress(OSError), source.entered(folder) as there, self.entered(folder, create=True) as here:
                with suppress(FileNotFoundError):
                    os.unlink(base, dir_fd=here)
                os.link(base, base, src_dir_fd=there, dst_dir_fd=here, follow_symlinks=False)
                return
        with source._opened(name) as original, self._replacing(name) as file:
            shutil.copyfileobj(original, file, _CHUNK)

    def agrees(self, name: str, other: "Folder") -> bool:
        with suppress(OSError), self._opened(name) as mine, other._opened(name) as theirs:
            while (chunk := mine.read(_CHUNK)) == theirs.read(_CHUNK):
                if not chunk:
                    return True
        return False

    def _opened(self, name: str) -> BufferedReader:
        with self.entered(os.path.dirname(name)) as parent:
            descriptor = os.open(os.path.basename(name), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise FileNotFoundError(name)
        return open(descriptor, "rb")

    @contextmanager
    def _replacing(self, name: str) -> Iterator[BufferedWriter]:
        # Git passes over a name with this ending.
        draft = f"{os.urandom(8).hex()}.lock"
        with self.entered(os.path.dirname(name), create=True) as parent:
            try:
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=parent), "wb") as file:
                    yield file
                os.rename(draft, os.path.basename(name), src_dir_fd=parent, dst_dir_fd=parent)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=parent)
