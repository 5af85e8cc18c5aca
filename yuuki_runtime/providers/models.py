"""Makes models by name, and owns what they share."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from yuuki_runtime.config.credentials import Credentials
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.loading import ca_file
from yuuki_runtime.config.settings import Reasoning, Settings
from yuuki_runtime.protocol.results import ListedModel
from yuuki_runtime.protocol.web_results import WebResults
from yuuki_runtime.providers.catalogue import Provider, resolve, search_service, vendor_search
from yuuki_runtime.providers.endpoint import Endpoint, list_models
from yuuki_runtime.providers.model import Model
from yuuki_runtime.providers.ollama import UncutModel, loaded_window
from yuuki_runtime.providers.pricing.price_list import PricedModel, PriceList
from yuuki_runtime.providers.remote import FoundLimits, RemoteModel
from yuuki_runtime.system.network import Network
from yuuki_runtime.system.processes import Launcher

if TYPE_CHECKING:
    from yuuki_runtime.providers.local.model import LocalModels


class Models:
    def __init__(self, home: Home, launcher: Launcher, credentials: Credentials) -> None:
        self._home = home
        self._launcher = launcher
        self._credentials = credentials
        self._prices = PriceList()
        self.network = Network(partial(ca_file, home))
        self._found_limits: FoundLimits = {}
        self._ollama_windows: dict[tuple[str, str], int | None] = {}
        self._local: LocalModels | None = None

    def get(self, model: str, settings: Settings, reasoning: Reasoning | None = None) -> Model:
        """`reasoning` goes before all that the settings say of it."""
        provider, name = resolve(model, settings, self._home.settings_file)
        if provider:
            provider = replace(provider, reasoning=reasoning) if reasoning else provider
            window = None if provider.context_window else self._ollama_windows.get((provider.base_url, name))
            provider = replace(provider, context_window=window) if window else provider
            endpoint = Endpoint(self.network, self._credentials, provider)
            remote = RemoteModel(endpoint, name, settings.idle_timeout, self._found_limits)
            return PricedModel(UncutModel(remote) if window else remote, provider, self._prices)
        from yuuki_runtime.providers.local.model import LocalModels

        self._local = self._local or LocalModels(self._launcher, self._home.data / "local-model.log")
        return self._local.model(name)

    async def find_window(self, model: str, settings: Settings) -> None:
        """Before a run's `get`. Only Ollama has to be asked, and its cloud refuses what is too long."""
        if model.startswith("ollama/") and not model.endswith("cloud"):
            provider, name = resolve(model, settings, self._home.settings_file)
            if provider and not provider.context_window:
                endpoint = Endpoint(self.network, self._credentials, provider)
                self._ollama_windows[provider.base_url, name] = await loaded_window(endpoint, name)

    def searcher(self, model: str, settings: Settings) -> Callable[[str], Awaitable[WebResults]] | None:
        """None if there is nowhere to search."""
        provider, name = resolve(model, settings, self._home.settings_file)
        where = search_service(settings) or (provider and vendor_search(provider, settings))
        return partial(self._search, where, name) if where else None

    async def _search(self, provider: Provider, model: str, query: str) -> WebResults:
        from yuuki_runtime.providers.search import search

        found = await search(Endpoint(self.network, self._credentials, provider), model, query)
        if found.usage:
            found.usage = await self._prices.priced(provider, model, found.usage, found.cache_written, found.searches)
        return found

    async def listed(
        self, provider: Provider, settings: Settings, trial: Credentials | None = None
    ) -> list[ListedModel]:
        return await list_models(Endpoint(self.network, trial or self._credentials, provider), settings.idle_timeout)

    async def aclose(self) -> None:
        await self.network.aclose()
        await self._prices.aclose()
        if self._local:
            await self._local.aclose()
