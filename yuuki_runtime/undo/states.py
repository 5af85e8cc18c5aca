"""What is at a path, exactly as the disk has it. Links are never followed. Everything here blocks."""

import hashlib
import os
import re
import stat
from pathlib import Path

import msgspec

from yuuki_runtime.config import sealing
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.store.compression import compress, decompress
from yuuki_runtime.store.undo import MASKED, State
from yuuki_runtime.system.rescue import identity_of
from yuuki_runtime.tools.base import ToolError
from yuuki_runtime.tools.files.disk import MAX_CHANGED_BYTES, open_regular

ABSENT = State("absent")
# It changed after its command was cut off, so nobody knows what the command had made of it.
UNSURE = State("unsure")
RESTORABLE = ("absent", "file", "link", "folder")
# The umask decides a new file's mode, so it is known only after the write.
ANY_MODE = -1

Contents = dict[bytes, bytes]


class _Masked(msgspec.Struct, array_like=True):
    """A content without its secrets. Every second of its `parts` is the fingerprint of one."""

    parts: list[bytes]
    variables: dict[bytes, str]
    # Of the key behind the fingerprints' salt. An older copy has none, and its salt is the content's digest.
    key_id: bytes = b""


class SecretsNeededError(OSError):
    def __init__(self, variables: set[str]) -> None:
        super().__init__("the saved content needs secrets that are not known")
        self.variables = sorted(filter(None, variables))


def same(one: State, other: State) -> bool:
    return one == other or (ANY_MODE in (one.mode, other.mode) and one._replace(mode=other.mode) == other)


def stamp_of(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def uncopied(why: str, status: os.stat_result) -> State:
    """Enough to notice a change, and nothing that tells of the content."""
    return stamped(why, stamp_of(status), identity_of(status))


def stamped(why: str, stamp: int, identity: int) -> State:
    return State(why, 0, stamp.to_bytes(8, signed=True) + identity.to_bytes(8, signed=True))


def identity_in(state: State) -> bytes:
    """Empty unless it is an uncopied state. Those that the first release stored have none either."""
    return b"" if state.kind in RESTORABLE else state.digest[8:]


def same_file(one: State, other: State) -> bool:
    """Whether two uncopied states stand for one unchanged file, which may have been renamed."""
    return one == other or b"" != identity_in(one) == identity_in(other)


def is_direct(path: str) -> bool:
    """Whether no link lies on the way to it."""
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder


def look(path: str, keep: Contents | None = None) -> State:
    try:
        return read(path, os.lstat(path), keep) if is_direct(path) else ABSENT
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError:
        return State("unreadable")


def read(path: str, status: os.stat_result, keep: Contents | None) -> State:
    """The content, compressed, is added to `keep`."""
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return State("folder", mode)
    if status.st_size > MAX_CHANGED_BYTES:
        return uncopied("large", status)
    try:
        if stat.S_ISLNK(status.st_mode):
            kind, mode, data = "link", 0, os.fsencode(os.readlink(path))
        else:
            with open_regular(Path(path)) as file:
                kind, data = "file", file.read(status.st_size)
    except (OSError, ToolError):
        return uncopied("unreadable", status)
    return State(kind, mode, digest_of(data, keep))


def digest_of(data: bytes, keep: Contents | None) -> bytes:
    """The content, compressed and without its secrets, is added to `keep`."""
    digest = hashlib.sha256(data).digest()
    if keep is not None and digest not in keep:
        keep[digest] = _packed(data, digest)
    return digest


def stored_name(digest: bytes, content: bytes) -> bytes:
    """What stands for the digest in the store. `content` is what `digest_of` kept."""
    return sealing.sealed(digest) if content.startswith(MASKED) else digest


def _fingerprint(value: bytes, salt: bytes) -> bytes:
    return hashlib.blake2s(value, digest_size=8, key=salt).digest()


def _packed(data: bytes, digest: bytes) -> bytes:
    if not (values := KNOWN.values_in(data)):
        return compress(data)
    salt = _salt(digest, key_id := sealing.current_key())
    marks = {value: _fingerprint(value, salt) for value in values}
    parts = re.split(b"(%b)" % b"|".join(map(re.escape, marks)), data)
    variables = {marks[value]: KNOWN.variable_of(value) for value in dict.fromkeys(parts[1::2])}
    parts[1::2] = map(marks.__getitem__, parts[1::2])
    return MASKED + compress(msgspec.msgpack.encode(_Masked(parts, variables, key_id)))


def _salt(digest: bytes, key_id: bytes) -> bytes:
    if salt := sealing.salt_for(digest, key_id) if key_id else digest:
        return salt
    raise SecretsNeededError(set())


def _filled_in(masked: _Masked, digest: bytes) -> bytes:
    salt = _salt(digest, masked.key_id)
    values = {_fingerprint(value, salt): value for value in KNOWN.encoded()}
    if missing := {name for mark, name in masked.variables.items() if mark not in values}:
        raise SecretsNeededError(missing)
    return b"".join(values.get(part, b"") if at % 2 else part for at, part in enumerate(masked.parts))


def unpacked(content: bytes, digest: bytes, base: bytes = b"") -> bytes:
    data: bytes | None = decompress(content.removeprefix(MASKED), base and decompress(base))
    if data and content.startswith(MASKED):
        try:
            data = _filled_in(msgspec.msgpack.decode(data, type=_Masked), digest)
        except msgspec.DecodeError:
            data = None
    if data is None or hashlib.sha256(data).digest() != digest:
        raise OSError("the saved content is damaged")
    return data
