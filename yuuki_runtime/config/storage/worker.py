"""Answers one request about stored secrets and leaves, so that the runtime neither loads a keyring nor hangs on one."""

import os
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Protocol

import msgspec

from yuuki_runtime.config.files import locked
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.storage import index
from yuuki_runtime.config.storage.client import SecretReply, SecretRequest
from yuuki_runtime.config.storage.index import CredentialError
from yuuki_runtime.language import N_, message_of, translated, using_language


class _Backend(Protocol):
    def get(self, name: str) -> str | None: ...

    def put(self, name: str, secret: str | None) -> None:
        """None deletes."""


@cache
def _open(home: Home, place: index.Place) -> _Backend:
    if place == "vault":
        from yuuki_runtime.config.storage.vault import Vault

        return Vault(home)
    from yuuki_runtime.config.storage.system_keyring import SystemKeyring

    return SystemKeyring(home)


def _best_place(home: Home) -> index.Place:
    from yuuki_runtime.config.storage.system_keyring import SystemKeyring

    return "keyring" if SystemKeyring(home).exists else "vault"


def _read(home: Home, name: str) -> SecretReply:
    entry = index.load(home).get(name)
    return SecretReply(entry=entry, secret=_open(home, entry.place).get(name) if entry else None)


def _write(home: Home, name: str, secret: str, server: str) -> SecretReply:
    entry = index.IndexEntry.of(_best_place(home), secret, server)
    with locked(home.data / "keys.lock"):
        before = index.load(home).get(name)
        _open(home, entry.place).put(name, secret)
        index.save(home, name, entry)
        if before and before.place != entry.place:
            with suppress(CredentialError):
                _open(home, before.place).put(name, None)
    return SecretReply(entry=entry)


def _delete(home: Home, name: str) -> SecretReply:
    with locked(home.data / "keys.lock"):
        if entry := index.load(home).get(name):
            _open(home, entry.place).put(name, None)
            index.save(home, name, None)
    return SecretReply(entry=entry)


def _do(home: Home, request: SecretRequest) -> SecretReply:
    try:
        if request.action == "write":
            return _write(home, request.name, request.secret, request.server)
        return (_read if request.action == "read" else _delete)(home, request.name)
    except CredentialError as error:
        failure = message_of(error)
    except OSError as error:
        failure = N_("{path} cannot be used: {reason}.").format(path=error.filename or home.data, reason=error.strerror)
    with using_language(request.language):
        return SecretReply(error=str(failure), translation=translated(failure))


def _leave_with_the_runtime() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    request = msgspec.json.decode(sys.stdin.buffer.readline(), type=SecretRequest)
    threading.Thread(target=_leave_with_the_runtime, daemon=True).start()
    with open(os.dup(1), "wb") as answer:
        # A backend may print.
        os.dup2(2, 1)
        answer.write(msgspec.json.encode(_do(Home(Path(sys.argv[1]), Path(sys.argv[2])), request)))
    os._exit(0)


if __name__ == "__main__":
    main()
