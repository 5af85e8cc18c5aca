"""Encrypts the digest of a content that holds a secret, before it is stored. Everything here blocks.

With the plain digest and the redacted text, someone who has the store or an export could test guesses at the secret.
The keys lie outside the store. Each is a file of its own, so a lost one can be put back beside its successor.
"""

import hashlib
import hmac
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from yuuki_runtime.config.files import locked, replace_file
from yuuki_runtime.config.home import find_home

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

_KEY_BYTES, _ID_BYTES = 64, 4
# The key's id, the cipher's tag and a SHA-256 digest.
_SEALED_BYTES = _ID_BYTES + 16 + 32


def is_sealed(digest: bytes) -> bool:
    return len(digest) == _SEALED_BYTES


def current_key() -> bytes:
    """Its id. Raises `OSError` if there is none and none can be made."""
    if not (keys := _keys()):
        folder = find_home().digest_keys
        with locked(folder / ".lock"):
            if not (keys := _keys()):
                key = os.urandom(_KEY_BYTES)
                replace_file(folder / _id_of(key).hex(), key)
                return _id_of(key)
    return min(keys)


def sealed(digest: bytes) -> bytes:
    """One key always gives the same, so a content is still stored once."""
    current_key()
    return every_seal(digest)[0]


def every_seal(digest: bytes) -> list[bytes]:
    """What it may have been stored as, beginning with the current key's."""
    return [name + _cipher(key).encrypt(digest, None) for name, key in sorted(_keys().items())]


def unsealed(digest: bytes) -> bytes:
    """One that is not sealed, or whose key is missing, stays as it is."""
    if is_sealed(digest) and (key := _keys().get(digest[:_ID_BYTES])):
        from cryptography.exceptions import InvalidTag

        with suppress(InvalidTag):
            return _cipher(key).decrypt(digest[_ID_BYTES:], None)
    return digest


def salt_for(digest: bytes, key_id: bytes) -> bytes | None:
    """For the fingerprints of a content's secrets. None if that key is missing."""
    key = _keys().get(key_id)
    return hmac.digest(key, digest, "sha256") if key else None


def _id_of(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()[:_ID_BYTES]


def _keys() -> dict[bytes, bytes]:
    """By their ids, which come from their bytes, so a damaged key counts as missing."""
    found = {}
    for path in find_home().digest_keys.glob("[!.]*"):
        with suppress(OSError):
            if len(key := path.read_bytes()) == _KEY_BYTES:
                found[_id_of(key)] = key
    return found


def _cipher(key: bytes) -> "AESSIV":
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    return AESSIV(key)
