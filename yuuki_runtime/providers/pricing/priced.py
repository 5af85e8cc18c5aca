"""Adds the cost to a model's usage."""

from msgspec.structs import replace

from yuuki_runtime.providers.catalogue import Provider
from yuuki_runtime.providers.model import Answer, Model, ModelError, Request
from yuuki_runtime.providers.pricing.price_list import PriceList


class PricedModel:
    """The user's own prices come first, then what the provider says that it charged, then the library's."""

    def __init__(self, model: Model, provider: Provider, price_list: PriceList) -> None:
        self.name = model.name
        self._model = model
        self._provider = provider
        self._listed = provider.price_list or "", model.name.partition("/")[2]
        self._price_list = price_list

    @property
    def context_window(self) -> int | None:
        return self._model.context_window or self._price_list.windows.get(self._listed)

    async def respond(self, request: Request, answer: Answer) -> None:
        if self._provider.price_list and not self._provider.prices:
            self._price_list.warm(*self._listed)
        try:
            await self._model.respond(request, answer)
        except ModelError:
            await self._add_cost(answer)
            raise
        await self._add_cost(answer)

    async def _add_cost(self, answer: Answer) -> None:
        usage, own = answer.usage, self._provider.prices
        if usage is None or usage.input is None or usage.output is None:
            return
        cached, cost = usage.cached_input or 0, usage.cost
        if own:
            cached_price = own.input if own.cached_input is None else own.cached_input
            cost = ((usage.input - cached) * own.input + cached * cached_price + usage.output * own.output) / 1e6
        elif cost is None and self._provider.price_list:
            cost = await self._price_list.cost(
                *self._listed,
                input=usage.input,
                cache_read=cached,
                cache_write=answer.cache_written,
                output=usage.output,
            )
        answer.usage = replace(usage, cost=cost, unpriced=int(cost is None))
