"""The routes under /v1/, and the checks that every request passes first."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from typing import Annotated, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import Name
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.results import Device
from yuuki_runtime.transports.guests import Guests
from yuuki_runtime.transports.http import limits
from yuuki_runtime.transports.http.bodies import Allowances, read_body
from yuuki_runtime.transports.http.bookmark import Place
from yuuki_runtime.transports.http.channels import Channel, EventStream, no_such_stream
from yuuki_runtime.transports.http.devices import Devices
from yuuki_runtime.transports.http.pages import page
from yuuki_runtime.transports.http.pairing import Pairing
from yuuki_runtime.transports.http.refusals import line_of, status_of
from yuuki_runtime.transports.http.site import Site

C = TypeVar("C", bound=Channel)

_ROUTES = "POST /v1/pair, POST /v1/commands, GET /v1/stream, POST and DELETE /v1/stream/ID"
_LINES = {"content-type": "application/x-ndjson"}


class _Claim(msgspec.Struct, forbid_unknown_fields=True):
    code: Annotated[str, msgspec.Meta(max_length=64)]
    name: Name | None = None


class Api:
    def __init__(self, site: Site, guests: Guests, devices: Devices, pairing: Pairing) -> None:
        self.site = site
        self._guests, self._devices, self._pairing = guests, devices, pairing
        self._channels: set[Channel] = set()
        self._feeding: set[asyncio.Task[None]] = set()
        self._allowances = Allowances()

    def expel(self, device_id: str) -> None:
        self._guests.inherited.pop(device_id, None)
        for channel in [channel for channel in self._channels if channel.device.id == device_id]:
            channel.expel(YuukiError("unauthorized", "This device has been revoked."))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            hosts, origins = request.headers.getlist("host"), request.headers.getlist("origin")
            self.site.check(",".join(hosts), ",".join(origins) if origins else None, (scope["server"] or [""])[0])
            response = await self._route(request)
        except YuukiError as error:
            response = _refusal(error)
        except Exception as error:
            logging.exception("A request crashed")
            response = _refusal(YuukiError("internal", f"Yuuki has a bug: {type(error).__name__}. See its log."))
        await response(scope, receive, send)

    async def _route(self, request: Request) -> ASGIApp:
        path = request.scope["path"]
        if (request.method, path) == ("POST", "/v1/pair"):
            return await self._pair(request)
        if request.method in ("GET", "HEAD") and not path.startswith("/v1"):
            return await page(request.scope)
        device = self._sender(request)
        request.state.link.trust()
        match request.method, path.split("/")[1:]:
            case "POST", ["v1", "commands"]:
                return await self._exchange(request, device)
            case "GET", ["v1", "stream"]:
                await read_body(request, 0)
                start = Place.parse(request.headers.get("last-event-id", ""))
                return self._keep(EventStream(self._guests, self._admissible(request), request.state.link, start))
            case "POST" | "DELETE", ["v1", "stream", _]:
                stream = self._stream(device, path)
                async with self._allowances.body_of(request, device.id) as body:
                    await stream.take(body, last=request.method == "DELETE")
                return _json({}, 202)
        raise YuukiError("not_found", f"There is no such route. The routes are: {_ROUTES}.")

    async def _pair(self, request: Request) -> Response:
        body = b"".join(await read_body(request, limits.PAIRING_BODY_BYTES))
        try:
            claim = codec.decode(msgspec.json.Decoder(_Claim), body)
        except msgspec.DecodeError as error:
            raise YuukiError("bad_request", f'Send {{"code": …}}, perhaps with a "name": {error}') from None
        invitation = self._pairing.redeem(claim.code)
        request.state.link.trust()
        device, token = await self._devices.add(invitation.name or claim.name or "device", invitation.admin)
        if invitation.inherited:
            self._guests.inherited[device.id] = invitation.inherited
        return _json({"token": token, "deviceId": device.id, "name": device.name, "admin": device.admin})

    async def _exchange(self, request: Request, device: Device) -> Channel:
        async with AsyncExitStack() as reading:
            body = await reading.enter_async_context(self._allowances.body_of(request, device.id))
            channel = self._keep(Channel(self._guests, self._admissible(request), request.state.link, _LINES))
            held = reading.pop_all()

        async def feed() -> None:
            async with held:
                with suppress(YuukiError):
                    await channel.take(body, last=True)

        # Beside the response, since answers that cannot be written hold up the commands behind them.
        self._feeding.add(task := asyncio.create_task(feed()))
        task.add_done_callback(self._feeding.discard)
        return channel

    def _sender(self, request: Request) -> Device:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (device := self._devices.holding(token.strip())):
            return device
        message = "Send `Authorization: Bearer TOKEN`, with the token of a device that `yuuki daemon pair` has paired."
        raise YuukiError("unauthorized", message)

    def _admissible(self, request: Request) -> Device:
        """The token is checked again, since it may have been revoked while the body was on its way."""
        device = self._sender(request)
        if sum(channel.device == device for channel in self._channels) >= limits.DEVICE_STREAMS:
            raise YuukiError("too_many", f"A device may have {limits.DEVICE_STREAMS} streams open. Close one of them.")
        if len(self._channels) >= limits.STREAMS:
            raise YuukiError("too_many", f"The devices already have {limits.STREAMS} streams open. Close one of them.")
        return device

    def _keep(self, channel: C) -> C:
        self._channels.add(channel)
        channel.closed.add_done_callback(lambda _: self._channels.discard(channel))
        return channel

    def _stream(self, device: Device, path: str) -> EventStream:
        for channel in self._channels:
            if isinstance(channel, EventStream) and channel.path == path and channel.device == device:
                return channel
        raise no_such_stream()


def _json(value: object, status: int = 200) -> Response:
    return Response(codec.encode_line(value), status, {"cache-control": "no-store"}, "application/json")


def _refusal(error: YuukiError) -> Response:
    status = status_of(error)
    headers = {401: {"www-authenticate": "Bearer"}, 408: {"connection": "close"}}.get(status)
    return Response(line_of(error), status, headers, "application/json")
