"""Where keys come from: the host, then the environment, then the keyring or the vault."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Literal

from yuuki_runtime.config.home import Home
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.config.storage import index
from yuuki_runtime.config.storage.client import SecretReply, SecretRequest, perform
from yuuki_runtime.config.storage.index import CredentialError as CredentialError
from yuuki_runtime.config.storage.index import IndexEntry, Place
from yuuki_runtime.language import N_, message_of
from yuuki_runtime.system.tasks import Tasks

Source = Literal["host", "environment"] | Place

# Keeps a provider's key apart from other secrets in storage.
_KEY = "api-key/"
_BLANKS = " \t\r\n\ufeff\u200b\xa0\u3000"
# Base64 has "=" too, but only at its end.
_ASSIGNMENT = r"(?:export +)?[A-Za-z_]\w* *= *(?=[^=])"


def trimmed(key: str) -> str:
    """Without the blanks and quotes that a copy or a file adds around it."""
    key = key.strip(_BLANKS)
    return key[1:-1].strip(_BLANKS) if len(key) > 1 and key[0] == key[-1] and key[0] in "\"'`" else key


def pasted(text: str) -> str:
    """The key in what may be a whole line of a `.env` file or a profile."""
    text = trimmed(text)
    return trimmed(text[name.end() :]) if (name := re.match(_ASSIGNMENT, text)) else text


def is_usable(key: str) -> bool:
    """Whether a header can carry it."""
    return key.isascii() and key.isprintable()


def key_variable(variables: Sequence[str]) -> str | None:
    """The first of them that holds a key."""
    return next((name for name in variables if trimmed(os.environ.get(name, ""))), None)


class Credentials:
    """`known` is every secret that the process has met: `add` one to have it redacted everywhere.

    Whatever touches storage raises `CredentialError`.
    """

    def __init__(self, home: Home) -> None:
        self.known = KNOWN
        self._home = home
        self._supplied: dict[str, str] = {}
        self._deleting: Counter[str] = Counter()
        # One read of each stored key, whether it worked or not, for as long as its entry stays the same.
        self._reads: dict[str, tuple[IndexEntry | None, asyncio.Future[str | CredentialError]]] = {}
        self._changing = asyncio.Lock()
        self._tasks = Tasks()

    async def read(self, name: str) -> str | None:
        """Always fresh from storage. A secret that is a document must have its parts added to `known`."""
        if name not in index.load(self._home):
            return None
        return (await perform(self._home, SecretRequest("read", name))).secret

    async def write(self, name: str, value: str) -> None:
        await self._change(SecretRequest("write", name, value))

    async def delete(self, name: str) -> None:
        await self._change(SecretRequest("delete", name))

    def has(self, name: str) -> bool:
        """Whether `write` has stored it. This never touches the keyring."""
        return name in index.load(self._home)

    def version(self, name: str) -> object:
        """It changes with every `write` and `delete`, by any process. This never touches the keyring."""
        return index.load(self._home).get(name)

    @property
    def home(self) -> Home:
        return self._home

    async def key(self, provider: str, variables: Sequence[str]) -> str | None:
        if key := self._supplied.get(provider) or trimmed(os.environ.get(key_variable(variables) or "", "")):
            self.known.add(key)
            return key
        if not (entry := self._entry(provider)):
            return None
        if provider not in self._reads or self._reads[provider][0] != entry:
            self._reads[provider] = entry, self._tasks.start(self._read_key(provider, entry))
        # A cancelled run leaves the read to the next one, so that no second dialog opens.
        if isinstance(found := await asyncio.shield(self._reads[provider][1]), CredentialError):
            raise CredentialError(message_of(found))
        return found

    def source(self, provider: str, variables: Sequence[str]) -> Source | None:
        """Where `key` would find it. This never touches the keyring."""
        if provider in self._supplied:
            return "host"
        return "environment" if key_variable(variables) else self.stored_in(provider)

    def stored_in(self, provider: str) -> Place | None:
        return entry.place if (entry := self._entry(provider)) else None

    def stored_for(self, provider: str, variables: Sequence[str]) -> str:
        """The server for which the key that `key` would find was stored. Empty if it is tied to none."""
        entry = None if self.source(provider, variables) in ("host", "environment") else self._entry(provider)
        return entry.server if entry else ""

    def providers(self) -> list[str]:
        """Those whose key is supplied or stored."""
        stored = (name.removeprefix(_KEY) for name in index.load(self._home) if name.startswith(_KEY))
        return list(dict.fromkeys([*self._supplied, *stored]))

    @property
    def has_supplied(self) -> bool:
        return bool(self._supplied)

    def supply(self, provider: str, key: str) -> None:
        """For this process only."""
        self.known.add(key)
        self._supplied[provider] = key

    async def store_key(self, provider: str, key: str, variables: Sequence[str], server: str) -> None:
        """This process uses it at once, and goes on using it if it cannot be stored."""
        self.supply(provider, key)
        entry = (await self._change(SecretRequest("write", _KEY + provider, key, server))).entry
        known: asyncio.Future[str | CredentialError] = asyncio.get_running_loop().create_future()
        known.set_result(key)
        self._reads[provider] = entry, known
        # From here on it counts as stored, so that a change by another process is noticed.
        if self._supplied.get(provider) is key and not key_variable(variables):
            del self._supplied[provider]

    async def delete_key(self, provider: str) -> bool:
        """False if there was none."""
        supplied = self._supplied.pop(provider, None)
        self._deleting[provider] += 1
        try:
            return bool((await self._change(SecretRequest("delete", _KEY + provider))).entry or supplied)
        finally:
            self._deleting[provider] -= 1

    def forget_failures(self) -> None:
        """The next run tries those reads again."""
        for provider, (_, read) in list(self._reads.items()):
            if read.done() and not isinstance(read.result(), str):
                del self._reads[provider]

    def expect_stored(self) -> None:
        """Have every stored key redacted, whether or not it is ever read. This never touches the keyring."""
        with suppress(CredentialError):
            for name, entry in index.load(self._home).items():
                if name.startswith(_KEY):
                    self.known.expect(entry)

    async def cancel_reads(self) -> None:
        """Ends those that still wait for the keyring. A key that is asked for later is read again."""
        await self._tasks.aclose()
        self._reads = {provider: pair for provider, pair in self._reads.items() if not pair[1].cancelled()}

    def _entry(self, provider: str) -> IndexEntry | None:
        return None if self._deleting[provider] else index.load(self._home).get(_KEY + provider)

    async def _read_key(self, provider: str, entry: IndexEntry) -> str | CredentialError:
        try:
            key = await self.read(_KEY + provider)
        except CredentialError as error:
            return error
        self.known.add(key or "")
        return key or CredentialError(N_("It is no longer in the {place}.").format(place=entry.place))

    async def _change(self, request: SecretRequest) -> SecretReply:
        async with self._changing:
            if request.action == "delete" and not self.has(request.name):
                return SecretReply()
            return await perform(self._home, request)


@cache
def credentials_of(home: Home) -> Credentials:
    """What a host supplies holds for the whole process."""
    return Credentials(home)
