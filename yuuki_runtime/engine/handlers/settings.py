import asyncio
from functools import partial
from typing import Any

import msgspec

from yuuki_runtime.config.editing import save_settings, stated_settings
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.redaction import KNOWN, PLACEHOLDER
from yuuki_runtime.config.settings import Settings, SettingsError
from yuuki_runtime.engine.connection import Connection
from yuuki_runtime.engine.dispatch import handles
from yuuki_runtime.engine.secrets import learn_environment
from yuuki_runtime.engine.settings import resolve_workspace, settings_in, settings_of_user
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import SettingsGet, SettingsSave
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.results import SettingsView
from yuuki_runtime.providers.catalogue import find_provider, resolve


@handles(SettingsGet)
async def get(connection: Connection, command: SettingsGet) -> SettingsView:
    learn_environment(home := connection.engine.home)
    view = _view(home, command.workspace and resolve_workspace(connection.cwd, command.workspace))
    if connection.admin:
        return view
    # An MCP server's definition or a provider's address may hold a secret.
    effective = view.effective and {name: view.effective[name] for name in ("model", "mode")}
    return SettingsView(view.path, {}, effective, view.error and "The settings have a mistake.")


@handles(SettingsSave)
async def save(connection: Connection, command: SettingsSave) -> SettingsView:
    learn_environment(home := connection.engine.home)
    if not codec.is_shallow(command.settings):
        raise YuukiError("invalid_command", "`settings` is nested too deeply.")
    if PLACEHOLDER.encode() in KNOWN.redact_bytes(codec.encode(command.settings)):
        raise YuukiError("bad_settings", "A key does not belong in the settings. Store it with key.set.")
    try:
        await asyncio.to_thread(save_settings, home, command.settings, partial(_check, home, command.settings))
    except SettingsError as error:
        raise YuukiError("bad_settings", f"Nothing was saved. {error}") from None
    return _view(home, None)


def _check(home: Home, changes: dict[str, Any], settings: Settings) -> None:
    """What the next run would refuse, as far as these changes are its cause."""
    for name in settings.providers.keys() & (changes.get("providers") or {}):
        find_provider(name, settings, home.settings_file)
    if settings.model and changes.keys() & {"model", "providers"}:
        resolve(settings.model, settings, home.settings_file)


def _view(home: Home, workspace: str | None) -> SettingsView:
    path, stated = codec.well_formed(str(home.settings_file)), stated_settings(home)
    try:
        effective = settings_in(home, workspace) if workspace else settings_of_user(home)
    except YuukiError as error:
        if error.code != "bad_settings":
            raise
        return SettingsView(path, stated, None, codec.well_formed(error.message))
    return SettingsView(path, stated, _with_defaults(effective.settings) | {"mode": effective.mode(None)}, None)


def _with_defaults(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    return {name: _with_defaults(item) for name, item in value.items()} if isinstance(value, dict) else value
