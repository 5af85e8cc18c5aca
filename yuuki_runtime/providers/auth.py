"""How a request proves who is asking. `aws.py` and `chatgpt/` have the ways other than an API key."""

from typing import Protocol

import httpx

from yuuki_runtime.config.credentials import CredentialError, Credentials, is_usable
from yuuki_runtime.language import N_
from yuuki_runtime.providers.catalogue import Provider, server_at
from yuuki_runtime.providers.model import ModelError
from yuuki_runtime.providers.wires.base import Wire


class Auth(Protocol):
    async def headers(self, method: str, url: httpx.URL, body: bytes) -> dict[str, str]:
        """Raises `ModelError` if there is no credential."""

    async def renew(self) -> bool:
        """The provider has refused the credential. True if the request is worth sending once more."""


def refuse_unusable_key(provider: Provider, stored_for: str, key: str | None) -> None:
    """`key` is None for a stored one that has not been read."""
    if stored_for and stored_for != (server := server_at(provider)):
        message = N_(
            "The key for {name} was stored for {stored_for}, so it is not sent to {server}. Run "
            "`yuuki key set {name}` to store one for this server, or `yuuki key delete {name}` if it needs none."
        )
        raise ModelError("auth", message.format(name=provider.name, stored_for=stored_for, server=server))
    if key and not is_usable(key):
        raise ModelError(
            "auth",
            N_("The key for {name} holds characters that no key has. Copy it again.").format(name=provider.name),
        )


class ApiKeyAuth:
    def __init__(self, provider: Provider, wire: Wire, credentials: Credentials) -> None:
        self._provider, self._wire, self._credentials = provider, wire, credentials

    async def headers(self, method: str, url: httpx.URL, body: bytes) -> dict[str, str]:
        provider = self._provider
        try:
            key = await self._credentials.key(provider.name, provider.key_variables)
            stored_for = self._credentials.stored_for(provider.name, provider.key_variables) if key else ""
        except CredentialError as error:
            remedy = N_("Restart Yuuki to try again, or run `yuuki key set {name}`.").format(name=provider.name)
            if provider.key_variables:
                remedy += N_(" You can also set {variable}.").format(variable=provider.key_variables[0])
            message = N_("The stored key for {name} cannot be read. {error} {remedy}").format(
                name=provider.name, error=error, remedy=remedy
            )
            raise ModelError("key_storage", message) from None
        if key is None and provider.api_key_env:
            remedy = N_("Set {api_key_env}, or run `yuuki key set {name}`.").format(
                api_key_env=provider.api_key_env, name=provider.name
            )
            raise ModelError(
                "missing_key", N_("{name} needs an API key. {remedy}").format(name=provider.name, remedy=remedy)
            )
        if key:
            refuse_unusable_key(provider, stored_for, key)
        return {provider.key_header: key} if provider.key_header and key else self._wire.headers(key)

    async def renew(self) -> bool:
        return False
