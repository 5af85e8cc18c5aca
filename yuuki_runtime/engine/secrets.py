"""Keeps keys out of what a host sends in, before anything is made of it."""

import os
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from yuuki_runtime.config.ambient import learn_ambient
from yuuki_runtime.config.credentials import credentials_of, trimmed
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.loading import user_settings
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.config.settings import Settings, SettingsError
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import Command, HostCall
from yuuki_runtime.providers.catalogue import key_names


def learn_environment(home: Home) -> None:
    """Every provider's key, since a command can print one that is not in use."""
    settings = Settings()
    with suppress(SettingsError):
        settings = user_settings(home)
    KNOWN.update(trimmed(os.environ[name]) for name in key_names(settings) if name in os.environ)
    learn_ambient(os.environ)
    credentials_of(home).expect_stored()


def without_keys(home: Home, command: Command) -> Command:
    """A title is cut from the prompt, so redacting only the records would leave the start of a pasted key."""
    learn_environment(home)
    learn_ambient(getattr(command, "env", None) or {})
    if (clean := KNOWN.redact_value(command)) is command:
        return command
    # A variable that holds a key is left out when a command starts, which is better than a wrong value.
    names = ["id", "env", "mcp_servers", "extra_dirs"]
    # What the user runs may hold their own passwords. Its records are redacted like any other.
    if isinstance(command, HostCall) and not KNOWN.found_in_text(codec.encode(command).decode()):
        names += "command", "input"
    kept: dict[str, Any] = {name: getattr(command, name) for name in names if hasattr(command, name)}
    return replace(clean, **kept)
