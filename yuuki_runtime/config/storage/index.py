"""Which secrets are stored where. It holds none of them, so reading it never opens a dialog."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec

from yuuki_runtime.config.files import replace_file, version_of
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.redaction import HARMLESS_START, SHORTEST_SECRET, TELLING_START
from yuuki_runtime.language import N_

Place = Literal["keyring", "vault"]


class CredentialError(Exception):
    """A secret could not be read or stored. The message is for the user, and never holds the secret."""


class IndexEntry(msgspec.Struct, frozen=True):
    """`salt` is new with every write, so an entry that is unchanged means a secret that is unchanged."""

    place: Place
    salt: str
    length: int
    check: str
    # Where in a text the checksum is worth trying. Usually it is the vendor's prefix.
    start: str = ""
    # A shorter checksum of its opening, for a text that breaks off within it.
    opening: str = ""
    # The only one that a key goes to. Without it, any will do.
    server: str = ""

    @classmethod
    def of(cls, place: Place, secret: str, server: str = "") -> "IndexEntry":
        salt = os.urandom(8).hex()
        start = secret[:HARMLESS_START] if len(secret) >= SHORTEST_SECRET else ""
        opening = _opening(salt, secret) if len(secret) > TELLING_START else ""
        return cls(place, salt, len(secret), _check(salt, secret), start, opening, server)

    def matches(self, text: str) -> bool:
        return len(text) == self.length and _check(self.salt, text) == self.check

    def opens(self, text: str) -> bool:
        return text.startswith(self.start) and _opening(self.salt, text) == self.opening


def _opening(salt: str, secret: str) -> str:
    return _check(salt, secret[:TELLING_START])[:4]


def _check(salt: str, secret: str) -> str:
    import hashlib

    return hashlib.blake2s(secret.encode(), digest_size=4, key=salt.encode()).hexdigest()


def load(home: Home) -> dict[str, IndexEntry]:
    path = home.key_index
    try:
        info = os.stat(path)
        return _load_version(path, version_of(info))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise CredentialError(
            N_("{path} cannot be read: {reason}. Check its owner and permissions.").format(
                path=path, reason=error.strerror
            )
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise CredentialError(
            N_("{path} is damaged. Delete it, then store your keys again.").format(path=path)
        ) from None


@lru_cache(maxsize=4)
def _load_version(path: Path, version: object) -> dict[str, IndexEntry]:
    return msgspec.json.decode(path.read_bytes(), type=dict[str, IndexEntry])


def save(home: Home, name: str, entry: IndexEntry | None) -> None:
    entries = {other: kept for other, kept in (load(home) | {name: entry}).items() if kept}
    replace_file(home.key_index, msgspec.json.encode(entries))
