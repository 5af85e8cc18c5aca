"""Full outputs, as files in a folder per session."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from yuuki_runtime.language import N_
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import ARTIFACT_BYTES
from yuuki_runtime.protocol.records import locate
from yuuki_runtime.store.errors import translate


def is_artifact_id(text: str) -> bool:
    return bool(re.fullmatch(r"\w+-\d{1,15}\.\w{1,64}", text, re.ASCII))


class Artifact:
    """A file being written. A full disk shortens it and stops nothing; `size` is what it really holds."""

    def __init__(self, artifact_id: str, path: Path) -> None:
        self.id = artifact_id
        self.path = path
        self.size = 0
        self._descriptor: int | None = None
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except OSError:
            pass

    def write(self, data: bytes) -> None:
        if self._descriptor is None:
            return
        try:
            written = os.write(self._descriptor, data[: ARTIFACT_BYTES - self.size])
        except OSError:
            written = 0
        self.size += written
        if written < len(data):
            self.close()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class Artifacts:
    """An artifact's id is its record's id, a dot and the field that it completes."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def folder(self, session_id: str) -> Path:
        return self.root / session_id

    def transcript(self, session_id: str) -> Path:
        """What hooks read. It lies apart from the artifacts, which the model may read."""
        return self.root.parent / "transcripts" / f"{session_id}.jsonl"

    def spares(self, session_id: str) -> Path:
        """The large files that undo has saved. They too lie apart."""
        return self.root.parent / "undo" / session_id

    def path(self, artifact_id: str) -> Path:
        if not is_artifact_id(artifact_id):
            raise YuukiError("not_found", N_("There is no artifact {artifact_id!r}.").format(artifact_id=artifact_id))
        return self.folder(locate(artifact_id)[0]) / artifact_id.partition("-")[2]

    def create(self, record_id: str, field: str) -> Artifact:
        artifact_id = f"{record_id}.{field}"
        return Artifact(artifact_id, self.path(artifact_id))

    def copy(self, artifact_id: str, new_id: str) -> None:
        """One that is already gone stays gone in the copy."""
        import shutil

        source, target = self.path(artifact_id), self.path(new_id)
        try:
            if source.exists():
                target.parent.mkdir(0o700, parents=True, exist_ok=True)
                shutil.copy(source, target)
        except OSError as error:
            raise translate(target, error) from None

    def extend(self, artifact_id: str, pieces: Iterable[bytes]) -> int:
        """Returns its new size. Unlike `create` it has no cap and fails loudly, for what is useless in part."""
        path = self.path(artifact_id)
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.writelines(pieces)
                return file.tell()
        except OSError as error:
            with suppress(OSError):
                path.unlink()
            raise translate(path, error) from None

    def discard(self, record_id: str, field_prefix: str) -> None:
        stem = self.path(f"{record_id}.{field_prefix}")
        for path in stem.parent.glob(f"{stem.name}*"):
            with suppress(OSError):
                path.unlink()

    @contextmanager
    def discarded_on_error(self, session_id: str) -> Iterator[None]:
        import shutil

        try:
            yield
        except BaseException:
            shutil.rmtree(self.folder(session_id), ignore_errors=True)
            raise

    def read(self, artifact_id: str, offset: int, length: int) -> tuple[bytes, int]:
        """A page, and the size of the whole."""
        try:
            with self.path(artifact_id).open("rb") as file:
                return os.pread(file.fileno(), length, offset), os.fstat(file.fileno()).st_size
        except OSError as error:
            raise YuukiError(
                "not_found",
                N_("The artifact {artifact_id!r} cannot be read: {reason}.").format(
                    artifact_id=artifact_id, reason=error.strerror
                ),
            ) from None
