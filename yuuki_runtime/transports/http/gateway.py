"""The HTTP door as the daemon sees it. Only listening needs the `http` extra."""

import asyncio
import os
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec.structs import replace

from yuuki_runtime.config.settings import HttpSettings
from yuuki_runtime.engine.daemon import Surroundings
from yuuki_runtime.engine.engine import Engine
from yuuki_runtime.engine.settings import settings_of_user
from yuuki_runtime.protocol import results
from yuuki_runtime.protocol.commands import DaemonListen, DevicePair
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system import extras
from yuuki_runtime.transports.guests import Guests
from yuuki_runtime.transports.http.devices import Devices
from yuuki_runtime.transports.http.pairing import Pairing
from yuuki_runtime.transports.http.site import Authority, Site

if TYPE_CHECKING:
    from yuuki_runtime.transports.http.api import Api
    from yuuki_runtime.transports.http.listener import Listener


class Gateway:
    def __init__(self, engine: Engine, guests: Guests) -> None:
        self._home, self._guests = engine.home, guests
        self._devices = Devices(engine.home.data / "devices.json")
        self._pairing = Pairing()
        self._changing = asyncio.Lock()
        self._api: Api | None = None
        self._listener: Listener | None = None
        self._chosen = HttpSettings()

    @property
    def url(self) -> str | None:
        return self._api.site.url if self._api and self._listener else None

    async def listen(self, command: DaemonListen) -> results.Listening:
        return results.Listening((await self._site(command)).url)

    async def pair(self, command: DevicePair, of_host: Surroundings) -> results.Pairing:
        site = await self._site(DaemonListen())
        invitation = self._pairing.invite(command.admin, command.name, of_host if command.inherit else None)
        return results.Pairing(invitation.code, site.public_url, int(invitation.expires * 1000))

    async def devices(self) -> list[results.Device]:
        return self._devices.all()

    async def revoke(self, device_id: str) -> None:
        if self._devices.remove(device_id).admin:
            # It may have made itself a way back in.
            self._pairing.withdraw_all()
        if self._api:
            self._api.expel(device_id)
        await self._devices.save()

    async def aclose(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            await listener.aclose()

    async def _site(self, command: DaemonListen) -> Site:
        async with self._changing:
            if self._api and self._listener and command == DaemonListen(id=command.id):
                return self._api.site
            chosen = self._choose(command)
            site = await asyncio.to_thread(self._prepare, chosen)
            await self._open(site)
            # Later changes keep the port, also one that was picked.
            self._chosen = replace(chosen, address=str(Authority(site.host, site.port)))
            return site

    def _choose(self, command: DaemonListen) -> HttpSettings:
        base = self._chosen if self._listener and not command.address else settings_of_user(self._home).settings.http
        files = command if command.cert_file or command.key_file else base
        return HttpSettings(
            address=command.address or base.address,
            cert_file=files.cert_file,
            key_file=files.key_file,
            names=command.names or base.names,
        )

    def _prepare(self, chosen: HttpSettings) -> Site:
        """On a thread, as the imports too would hold up every host."""
        try:
            for module in ("api", "listener"):
                import_module(f"{__package__}.{module}")
        except ImportError as error:
            message = f"HTTP needs the `http` extra ({error}). Run: {extras.command_for('http')}"
            raise YuukiError("missing_extra", message) from None
        files = (chosen.cert_file, chosen.key_file)
        cert_file, key_file = (file and os.path.join(self._home.config, os.path.expanduser(file)) for file in files)
        return Site(chosen.address, cert_file, key_file, chosen.names)

    async def _open(self, site: Site) -> None:
        from yuuki_runtime.transports.http.api import Api
        from yuuki_runtime.transports.http.listener import Listener

        old = self._api.site if self._api and self._listener else None
        self._api = api = self._api or Api(site, self._guests, self._devices, self._pairing)
        if old and self._listener and old.ip == site.ip and (not site.port or site.port == old.port):
            # A renewed certificate or another name costs nobody their stream.
            api.site, site.port, self._listener.tls = site, old.port, site.tls
            return
        if old and old.port == site.port:
            await self.aclose()
        listening = site.bind()
        await self.aclose()
        api.site, self._listener = site, Listener(api, listening, site.tls)
