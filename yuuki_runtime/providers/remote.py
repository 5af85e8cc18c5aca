"""One attempt at a model over HTTP, on any wire."""

from typing import cast

import anyio
import httpx

from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.providers.endpoint import Endpoint, network_failure, read_document, refusal
from yuuki_runtime.providers.fitting import fitted
from yuuki_runtime.providers.model import Answer, ModelError, Request
from yuuki_runtime.providers.watchdog import Watchdog
from yuuki_runtime.providers.wires.base import MALFORMED, Reader, unreadable

# DeepSeek may queue a request for ten minutes before the first token.
FIRST_OUTPUT_SECONDS = 660
NEXT_OUTPUT_SECONDS = 180
# Usage may follow the finish reason. After the end marker, waiting only saves the connection for reuse.
AFTER_FINISH_SECONDS = 10
AFTER_DONE_SECONDS = 0.25
MAX_ANSWER_SIZE = 32 * MIB
# Also bounds what a reader keeps beside the text, such as ids and encrypted reasoning.
MAX_STREAM_BYTES = 512 * MIB


class RemoteModel:
    def __init__(self, endpoint: Endpoint, model: str, idle_timeout: float | None) -> None:
        self.name = f"{endpoint.provider.name}/{model}"
        self.context_window = endpoint.provider.context_window
        self._endpoint = endpoint
        self._model = model
        self._idle_timeout = idle_timeout

    async def respond(self, request: Request, answer: Answer) -> None:
        request = fitted(request, self._endpoint.provider, self._model)
        await self._endpoint.attempt(lambda: self._exchange(request, answer), lambda: answer.drafts)

    async def _exchange(self, request: Request, answer: Answer) -> None:
        endpoint = self._endpoint
        path, body = endpoint.wire.request(endpoint.provider, self._model, request)
        url, reader = endpoint.url(path), endpoint.wire.reader(answer)
        reader.digest = request.digest
        with anyio.CancelScope() as scope:
            watchdog = Watchdog(scope, self._idle_timeout or FIRST_OUTPUT_SECONDS)
            try:
                async with endpoint.send("POST", url, body) as response:
                    await self._read(response, reader, watchdog)
            except httpx.RequestError as error:
                if not (reader.finished or reader.done):
                    raise network_failure(error, url, begun=bool(answer.drafts)) from None
            finally:
                watchdog.stop()
        if scope.cancelled_caught and not (reader.finished or reader.done):
            message = f"The model sent nothing new for {watchdog.seconds:g} s. Raise `idle_timeout` if it is just slow."
            raise ModelError("idle_timeout", message, retryable=True)
        reader.end()

    async def _read(self, response: httpx.Response, reader: Reader, watchdog: Watchdog) -> None:
        if response.status_code != 200:
            raise await refusal(response)
        if "application/json" in response.headers.get("content-type", "").lower():
            try:
                return reader.whole(await read_document(response))
            except MALFORMED as error:
                raise unreadable(error) from None
        answer, size, received, patience = reader.answer, 0, 0, self._idle_timeout or NEXT_OUTPUT_SECONDS
        # Decoding costs several calls per chunk, and only a server that ignores `accept-encoding` needs it.
        raw = cast(httpx.AsyncByteStream, response.stream)
        async for chunk in response.aiter_bytes() if "content-encoding" in response.headers else raw:
            if (received := received + len(chunk)) > MAX_STREAM_BYTES:
                raise ModelError("provider_error", "The response passed 512 MiB and was dropped.")
            reader.feed(chunk)
            if reader.finished or reader.done:
                patience = min(patience, AFTER_DONE_SECONDS if reader.done else AFTER_FINISH_SECONDS)
            if answer.size != size or (reader.done | reader.finished and patience < watchdog.seconds):
                size = answer.size
                watchdog.advance(patience)
                if size > MAX_ANSWER_SIZE:
                    raise ModelError("provider_error", "The response passed 32 million characters and was dropped.")
        return None
