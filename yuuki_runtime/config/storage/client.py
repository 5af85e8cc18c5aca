"""Gives the worker one request, and a limited time for it."""

import os
from contextlib import suppress
from typing import Literal

import msgspec

from yuuki_runtime.config.home import Home
from yuuki_runtime.config.storage.index import CredentialError, IndexEntry
from yuuki_runtime.interpreter import OWN_PYTHON
from yuuki_runtime.language import N_, current_language, with_translation

# Long enough to type a password into the keyring's dialog.
TIMEOUT_SECONDS = 20.0
# What a keyring needs to find its service and show its dialog.
_PASSED_ON = (
    *("PYTHON_KEYRING_", "HOME", "PATH", "LANG", "LC_", "USER"),
    *("XDG_", "DBUS_", "DISPLAY", "WAYLAND_", "XAUTHORITY", "KDE_", "KEYRING_"),
)


class SecretRequest(msgspec.Struct, frozen=True):
    action: Literal["read", "write", "delete"]
    name: str
    secret: str = ""
    server: str = ""
    language: str = "en"


class SecretReply(msgspec.Struct, frozen=True, kw_only=True):
    entry: IndexEntry | None = None
    secret: str | None = None
    error: str | None = None
    translation: str = ""


def _timeout() -> float:
    with suppress(KeyError, ValueError):
        if 0 < (seconds := float(os.environ["YUUKI_KEYRING_TIMEOUT"])) <= 3600:
            return seconds
    return TIMEOUT_SECONDS


async def perform(home: Home, request: SecretRequest) -> SecretReply:
    from yuuki_runtime.system.workers import WorkerSpec, ask_worker, python_module

    argv = [*python_module("yuuki_runtime.config.storage.worker"), str(home.config), str(home.data)]
    env = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)} | OWN_PYTHON
    seconds, request = _timeout(), msgspec.structs.replace(request, language=current_language())
    try:
        # A supervisor would end the agent or the bus that a keyring starts for later use.
        output, _ = await ask_worker(None, WorkerSpec(argv, env), msgspec.json.encode(request) + b"\n", seconds)
        reply = msgspec.json.decode(output, type=SecretReply)
    except TimeoutError:
        why = N_("It may be locked, or waiting on a dialog.")
        raise CredentialError(
            N_("The system keyring did not answer within {seconds:g} s. {why}").format(seconds=seconds, why=why)
        ) from None
    except (OSError, msgspec.DecodeError):
        raise CredentialError(N_("The process that opens the keyring or the vault ended without an answer.")) from None
    if reply.error:
        raise CredentialError(with_translation(reply.error, reply.translation))
    return reply
