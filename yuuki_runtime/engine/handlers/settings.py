"""Commands about the user's set-up: settings, keys, models and updates."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import msgspec

from yuuki_runtime.config.credentials import CredentialError, credentials_of, is_usable, key_variable, pasted
from yuuki_runtime.config.editing import save_settings, stated_settings
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.redaction import KNOWN, PLACEHOLDER
from yuuki_runtime.config.settings import Settings, SettingsError
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.host import Host
from yuuki_runtime.engine.settings import learn_environment, resolve_workspace, settings_in, settings_of_user
from yuuki_runtime.language import N_, joined, message_of
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import (
    KeyDelete,
    KeyList,
    KeySet,
    SettingsGet,
    SettingsSave,
    UpdateCheck,
)
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.results import (
    Keys,
    KeyStatus,
    SettingsView,
    Update,
)
from yuuki_runtime.protocol.wording import MODES, REASONING_LEVELS
from yuuki_runtime.providers.catalogue import (
    CATALOGUE,
    Provider,
    find_provider,
    resolve,
    search_service,
    server_at,
    server_of,
)

MAX_KEY_CHARACTERS = 8192


async def get_settings(engine: Engine, host: Host, command: SettingsGet) -> SettingsView:
    learn_environment(home := engine.home)
    view = _view(home, command.workspace and resolve_workspace(host.cwd, command.workspace))
    if host.admin:
        return view
    # An MCP server's definition or a provider's address may hold a secret.
    effective = view.effective and {name: view.effective[name] for name in ("model", "mode", "language")}
    return SettingsView(
        view.path, {}, effective, view.error and N_("The settings have a mistake."), MODES, REASONING_LEVELS
    )


async def save(engine: Engine, host: Host, command: SettingsSave) -> SettingsView:
    learn_environment(home := engine.home)
    if not codec.is_shallow(command.settings):
        raise YuukiError("invalid_command", "`settings` is nested too deeply.")
    if PLACEHOLDER.encode() in KNOWN.redact_bytes(codec.encode(command.settings)):
        raise YuukiError(
            "bad_settings",
            N_("A key does not belong in the settings. Store it as a provider's key, as `yuuki key set` does."),
        )
    try:
        await asyncio.to_thread(save_settings, home, command.settings, partial(_check, home, command.settings))
    except SettingsError as error:
        raise YuukiError("bad_settings", N_("Nothing was saved. {error}").format(error=error)) from None
    return _view(home, None)


def _check(home: Home, changes: dict[str, Any], settings: Settings) -> None:
    """What the next run would refuse, as far as these changes are its cause."""
    for name in settings.providers.keys() & (changes.get("providers") or {}):
        find_provider(name, settings, home.settings_file)
    if settings.model and changes.keys() & {"model", "providers"}:
        resolve(settings.model, settings, home.settings_file)
    if changes.keys() & {"providers", "search"}:
        _refuse_moving_keys(home, settings)


def _refuse_moving_keys(home: Home, settings: Settings) -> None:
    """A stored key was given for one server, and goes to no other."""
    before, credentials = msgspec.convert(stated_settings(home), Settings), credentials_of(home)
    with reported():
        stored = [name for name in credentials.providers() if credentials.stored_in(name)]
    for name in stored:
        if (server := server_of(name, settings)) and server != server_of(name, before):
            message = N_("The stored key for {provider} would go to another server. Delete that key first.")
            raise SettingsError(message.format(provider=name))


def _view(home: Home, workspace: str | None) -> SettingsView:
    path, stated = codec.well_formed(str(home.settings_file)), stated_settings(home)
    try:
        effective = settings_in(home, workspace) if workspace else settings_of_user(home)
    except YuukiError as error:
        if error.code != "bad_settings":
            raise
        return SettingsView(path, stated, None, codec.well_formed(error.message), MODES, REASONING_LEVELS)
    return SettingsView(
        path, stated, _with_defaults(effective.settings) | {"mode": effective.mode(None)}, None, MODES, REASONING_LEVELS
    )


def _with_defaults(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    return {name: _with_defaults(item) for name, item in value.items()} if isinstance(value, dict) else value


def checked_key(text: str) -> str:
    key = pasted(text)
    if not key:
        raise YuukiError("invalid_command", N_("The key is empty."))
    if not is_usable(key) or " " in key or len(key) > MAX_KEY_CHARACTERS:
        raise YuukiError(
            "invalid_command", N_("That is not a key: one word of plain ASCII is expected. Copy it again.")
        )
    return key


async def set_key(engine: Engine, host: Host, command: KeySet) -> KeyStatus:
    home = engine.home
    credentials, provider = credentials_of(home), keyed_provider(home, command.provider)
    key = checked_key(command.key)
    if command.persist:
        variable = (
            N_("set {variable}, or ").format(variable=provider.key_variables[0]) if provider.key_variables else ""
        )
        vault = N_("have it stored in the vault by setting PYTHON_KEYRING_BACKEND=keyring.backends.null.Keyring")
        with reported(N_("The key was not stored, and lasts only as long as this process. "), variable + vault):
            await credentials.store_key(provider.name, key, provider.key_variables, server_at(provider))
    else:
        credentials.supply(provider.name, key)
    return _status(home, provider.name, provider)


async def delete_key(engine: Engine, host: Host, command: KeyDelete) -> KeyStatus:
    home, name = engine.home, command.provider
    provider = _keyed_providers(home).get(name)
    with reported(N_("The key was not deleted. ")):
        # A key may outlast its provider's settings.
        if not await credentials_of(home).delete_key(name) and not provider:
            keyed_provider(home, name)
    return _status(home, name, provider)


async def list_keys(engine: Engine, host: Host, command: KeyList) -> Keys:
    home = engine.home
    providers = _keyed_providers(home)
    with reported():
        names = dict.fromkeys([*providers, *credentials_of(home).providers()])
    return Keys([_status(home, name, providers.get(name)) for name in names])


def keyed_provider(home: Home, name: str) -> Provider:
    if provider := (providers := _keyed_providers(home)).get(name):
        return provider
    # The name is not quoted, since it may be a key in the wrong place.
    remedy = N_("Use one of {providers}, or add it with a base_url to {settings_file}.").format(
        providers=", ".join(providers), settings_file=home.settings_file
    )
    raise YuukiError("unknown_provider", N_("No provider of that name takes a key. {remedy}").format(remedy=remedy))


def _keyed_providers(home: Home) -> dict[str, Provider]:
    settings, found = settings_of_user(home).settings, {}
    for name in (*CATALOGUE, *settings.providers):
        with suppress(YuukiError):
            provider = find_provider(name, settings, home.settings_file)
            if provider.auth == "api_key" or provider.key_variables:
                found[name] = provider
    if service := search_service(settings):
        found[service.name] = service
    return found


def _status(home: Home, name: str, provider: Provider | None) -> KeyStatus:
    credentials, variables = credentials_of(home), provider.key_variables if provider else ()
    with reported():
        return KeyStatus(
            provider=name,
            source=credentials.source(name, variables),
            stored=credentials.stored_in(name),
            variable=key_variable(variables) or next(iter(variables), None),
            in_environment=bool(key_variable(variables)),
        )


@contextmanager
def reported(outcome: str = "", alternative: str = "") -> Iterator[None]:
    try:
        yield
    except CredentialError as error:
        remedy = N_(" You can also {alternative}.").format(alternative=alternative) if alternative else ""
        raise YuukiError("key_storage", joined("", [outcome, message_of(error), remedy])) from None


async def check_update(engine: Engine, host: Host, command: UpdateCheck) -> Update:
    from yuuki_runtime.engine import updates

    return await updates.check(engine.home)
