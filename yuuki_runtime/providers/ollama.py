"""Ollama gives a model a smaller window than it could have, and cuts a longer prompt without saying so."""

from contextlib import suppress

import anyio
import httpx
import msgspec

from yuuki_runtime.language import N_
from yuuki_runtime.protocol import codec
from yuuki_runtime.providers.endpoint import Endpoint, read_document
from yuuki_runtime.providers.model import Answer, Model, ModelError, Request

LOAD_SECONDS = 300


class _Loaded(msgspec.Struct):
    name: str
    context_length: int = 0


class _Running(msgspec.Struct):
    models: list[_Loaded]


async def loaded_window(endpoint: Endpoint, model: str) -> int | None:
    """Only a loaded model has one, so this loads it. Any trouble is left for the first request to report."""
    root = endpoint.provider.base_url.rstrip("/").removesuffix("/v1")
    with anyio.move_on_after(LOAD_SECONDS), suppress(httpx.RequestError, ModelError, msgspec.DecodeError):
        async with endpoint.send("POST", endpoint.url("/api/generate", root), codec.encode({"model": model})) as reply:
            await read_document(reply)
        async with endpoint.send("GET", endpoint.url("/api/ps", root), b"") as reply:
            running = msgspec.json.decode(await read_document(reply), type=_Running).models
        names = model.lower(), f"{model}:latest".lower()
        return next((x.context_length for x in running if x.name.lower() in names and x.context_length > 0), None)
    return None


class UncutModel:
    """Refuses a request that does not fit, as other servers do."""

    def __init__(self, model: Model) -> None:
        self.name, self.context_window = model.name, model.context_window
        self._model = model

    async def respond(self, request: Request, answer: Answer) -> None:
        if request.room is not None and request.room <= 0:
            message = N_(
                "Ollama gives this model a window of {window:,} tokens, and would cut the request, so it was not sent. "
                "Raise the context length in Ollama's settings, or start it with OLLAMA_CONTEXT_LENGTH=64000."
            )
            raise ModelError("context_overflow", message.format(window=self.context_window))
        await self._model.respond(request, answer)
