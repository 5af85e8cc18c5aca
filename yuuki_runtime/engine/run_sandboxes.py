"""The sandboxes of runs, hooks and servers. Their code is loaded only once something may need one."""

import dataclasses
from functools import partial
from typing import TYPE_CHECKING

from yuuki_runtime.config.home import Home
from yuuki_runtime.config.settings import Settings
from yuuki_runtime.engine.session import Session
from yuuki_runtime.engine.settings import resolve_workspace
from yuuki_runtime.sandbox.forecast import Forecast
from yuuki_runtime.system.places import Places
from yuuki_runtime.system.processes import Launcher

if TYPE_CHECKING:
    from yuuki_runtime.sandbox.sandbox import Confinement, Sandbox, Sandboxes


class RunSandboxes:
    def __init__(self, home: Home, launcher: Launcher) -> None:
        self._data, self._launcher = str(home.data), launcher
        self._forecast = Forecast(home.data)
        self._sandboxes: Sandboxes | None = None

    async def available(self) -> bool:
        """The first answer takes a self-test."""
        from yuuki_runtime.sandbox.sandbox import Sandboxes

        self._sandboxes = self._sandboxes or Sandboxes(self._launcher, self._data)
        works = await self._sandboxes.available()
        self._forecast.note(works)
        return works

    async def expected(self) -> bool:
        """What `available` is likely to say, for a request that should not wait for it."""
        return await self._forecast.works(self.available)

    def of_session(self, session: Session, places: Places, settings: Settings) -> "Sandbox":
        """Only once it is known to be `available`."""
        assert self._sandboxes
        confinement = _confinement(places, settings, settings.sandbox.network)
        return session.sandbox(confinement, partial(self._sandboxes.create, confinement))

    async def new(self, places: Places, settings: Settings) -> "Sandbox | None":
        """Like a session's, for hooks that may outlast the run."""
        return await self._create(places, settings, settings.sandbox.network)

    async def for_server(self, places: Places, settings: Settings, *, network: bool = True) -> "Sandbox | None":
        """With the machine's network or none, and nothing of one session's."""
        return await self._create(dataclasses.replace(places, temp=""), settings, network)

    async def aclose(self) -> None:
        if self._sandboxes:
            await self._sandboxes.aclose()

    async def _create(self, places: Places, settings: Settings, network: bool | None) -> "Sandbox | None":
        if not (await self.available() and self._sandboxes):
            return None
        return self._sandboxes.create(_confinement(places, settings, network))


def _confinement(places: Places, settings: Settings, network: bool | None) -> "Confinement":
    from yuuki_runtime.sandbox.sandbox import Confinement

    return Confinement(places, writable_folders(places, settings), network)


def writable_folders(places: Places, settings: Settings) -> tuple[str, ...]:
    return tuple(resolve_workspace(places.workspace, path) for path in settings.sandbox.writable)
