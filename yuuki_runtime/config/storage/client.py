"""Gives the worker one job, and a limited time for it."""

import os
from contextlib import suppress
from typing import Literal

import msgspec

from yuuki_runtime.config.home import Home
from yuuki_runtime.config.storage.errors import CredentialError
from yuuki_runtime.config.storage.index import Entry
from yuuki_runtime.interpreter import OWN_PYTHON

# Long enough to type a password into the keyring's dialog.
PATIENCE_SECONDS = 20.0
# What a keyring needs to find its service and show its dialog.
_PASSED_ON = (
    *("PYTHON_KEYRING_", "HOME", "PATH", "LANG", "LC_", "USER"),
    *("XDG_", "DBUS_", "DISPLAY", "WAYLAND_", "XAUTHORITY", "KDE_", "KEYRING_"),
)


class Job(msgspec.Struct, frozen=True):
    action: Literal["read", "write", "delete"]
    name: str
    secret: str = ""


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    entry: Entry | None = None
    secret: str | None = None
    error: str | None = None


def _patience() -> float:
    with suppress(KeyError, ValueError):
        if 0 < (seconds := float(os.environ["YUUKI_KEYRING_TIMEOUT"])) <= 3600:
            return seconds
    return PATIENCE_SECONDS


async def perform(home: Home, job: Job) -> Outcome:
    from yuuki_runtime.system.workers import WorkerSpec, ask_worker, python_module

    argv = [*python_module("yuuki_runtime.config.storage.worker"), str(home.config), str(home.data)]
    env = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)} | OWN_PYTHON
    seconds = _patience()
    try:
        # A supervisor would end the agent or the bus that a keyring starts for later use.
        output, _ = await ask_worker(None, WorkerSpec(argv, env), msgspec.json.encode(job) + b"\n", seconds)
        outcome = msgspec.json.decode(output, type=Outcome)
    except TimeoutError:
        why = "It may be locked, or waiting on a dialog."
        raise CredentialError(f"The system keyring did not answer within {seconds:g} s. {why}") from None
    except (OSError, msgspec.DecodeError):
        raise CredentialError("The process that opens the keyring or the vault ended without an answer.") from None
    if outcome.error:
        raise CredentialError(outcome.error)
    return outcome
