"""Reads a request's body whole, so that one which breaks off has no effect."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect, Request

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.transports.http import limits


async def read_body(request: Request, most: int, charge: Callable[[int], None] = lambda size: None) -> list[bytes]:
    """In the parts that it came in: joining a large one would hold up the loop."""
    too_large = YuukiError("body_too_large", f"This request's body may have at most {most} bytes.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    parts, size, start = [], 0, asyncio.get_running_loop().time() + limits.BODY_SECONDS
    try:
        async with asyncio.timeout_at(start) as deadline:
            async for part in request.stream():
                if (size := size + len(part)) > most:
                    raise too_large
                if part:
                    charge(len(part))
                    parts.append(part)
                    deadline.reschedule(start + size / limits.BODY_BYTES_PER_SECOND)
    except TimeoutError:
        raise YuukiError("too_slow", "The body came too slowly. None of it was used.") from None
    except ClientDisconnect:
        raise YuukiError("bad_request", "The body broke off.") from None
    return parts


class Allowances:
    """Each device's requests that are being read, or whose commands wait for room."""

    def __init__(self) -> None:
        self._posts: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()

    @asynccontextmanager
    async def body_of(self, request: Request, device_id: str) -> AsyncIterator[list[bytes]]:
        held = 0
        too_many = YuukiError("too_many", "This device has too much on its way. Wait for answers, then send it again.")

        def charge(size: int) -> None:
            nonlocal held
            if self._bytes[device_id] + size > limits.DEVICE_BODY_BYTES:
                raise too_many
            held += size
            self._bytes[device_id] += size

        if self._posts[device_id] >= limits.DEVICE_POSTS:
            raise too_many
        self._posts[device_id] += 1
        body: list[bytes] = []
        try:
            body = await read_body(request, limits.BODY_BYTES, charge)
            yield body
        finally:
            body.clear()
            self._posts[device_id] -= 1
            self._bytes[device_id] -= held
