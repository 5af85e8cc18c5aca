from contextlib import suppress
from typing import Annotated

import anyio
import httpx
from msgspec import Meta

from yuuki_runtime import __version__
from yuuki_runtime.interpreter import OWN_PYTHON
from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.protocol.needs import FetchUrl, Need
from yuuki_runtime.system.addresses import is_private
from yuuki_runtime.system.network import Network
from yuuki_runtime.system.workers import WorkerError, WorkerSpec, python_module
from yuuki_runtime.tools.base import Arguments, ToolContext, ToolError, ToolResult, tool

MAX_BYTES = 5 * MIB
TIMEOUT_SECONDS = 30
_HEADERS = {
    "user-agent": f"yuuki/{__version__}",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "accept-encoding": "identity",
}


class WebFetchArgs(Arguments, frozen=True):
    url: Annotated[str, Meta(max_length=8000)]
    private: Annotated[bool, Meta(description="The name leads to this machine or its network.")] = False


def _parsed(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and not url.userinfo and 0 < (url.port or 1) < 2**16:
            return url
    raise ToolError(f"{text[:200]!r} is not an http or https address without a password.")


def _fetches(args: WebFetchArgs, ctx: ToolContext) -> Need:
    url = _parsed(args.url)
    return FetchUrl(str(url), url.netloc.decode(), args.private or is_private(url.host))


@tool(_fetches)
async def web_fetch(args: WebFetchArgs, ctx: ToolContext) -> ToolResult:
    """Fetch a web page or a text file by its address. HTML comes back as Markdown."""
    url = _parsed(args.url)
    try:
        with anyio.fail_after(TIMEOUT_SECONDS):
            # Through a proxy the name is resolved over there, and may not resolve here at all.
            addresses = [url.host] if (await ctx.network.route(url)).proxy else await _addresses(url)
            if any(map(is_private, addresses)) and not (args.private or is_private(url.host)):
                return ToolResult(f"[{url.host} is a private address.]\n", again={"url": args.url, "private": True})
            url, response, body = await _get_within_site(ctx.network, url, addresses)
    except TimeoutError:
        raise ToolError(f"{url.host} gave no whole answer in {TIMEOUT_SECONDS} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ToolError(f"{url.host} could not be fetched: {str(error) or type(error).__name__}") from None
    if response.has_redirect_location:
        return ToolResult(f"[Redirected to {url}]\n", again={"url": str(url)})
    text = await _text(ctx, response, body)
    status = "" if response.is_success else f"\n[The server answered {response.status_code}.]"
    return ToolResult(text + status, failed=not response.is_success)


async def _addresses(url: httpx.URL) -> list[str]:
    return list(dict.fromkeys(str(found[4][0]) for found in await anyio.getaddrinfo(url.host, None)))


async def _get_within_site(
    network: Network, url: httpx.URL, addresses: list[str]
) -> tuple[httpx.URL, httpx.Response, bytes]:
    """Follows redirects until one leaves the site. The address returned is then the new one."""
    for _ in range(10):
        response, body = await _get(network, url, addresses)
        if not response.has_redirect_location:
            return url, response, body
        site, url = url.netloc, _parsed(str(url.join(response.headers["location"])))
        if url.netloc != site:
            return url, response, body
    raise ToolError("The site redirects in a loop.")


async def _get(network: Network, url: httpx.URL, addresses: list[str]) -> tuple[httpx.Response, bytes]:
    """Connects to an address that was checked, since a second look-up could give another."""
    route, headers = await network.route(url), _HEADERS | {"host": url.netloc.decode()}
    # An HTTPS proxy's own certificate would be checked against this name too.
    extensions = {} if route.proxy else {"sni_hostname": url.raw_host.decode()}
    for address in addresses:
        try:
            request = httpx.Request("GET", url.copy_with(host=address), headers=headers, extensions=extensions)
            response, body = await network.fetch(request, MAX_BYTES, route)
            break
        except httpx.ConnectError:
            if address == addresses[-1]:
                raise
    if len(body) > MAX_BYTES:
        raise ToolError(f"The page is larger than {MAX_BYTES // MIB} MiB.")
    return response, body


async def _text(ctx: ToolContext, response: httpx.Response, body: bytes) -> str:
    media_type = response.headers.get("content-type", "").lower()
    if "html" in media_type:
        return await _markdown(ctx, media_type, body)
    if b"\0" in body[:8192] or media_type.startswith(("image/", "audio/", "video/", "application/pdf")):
        raise ToolError(f"That is {media_type or 'binary data'}, not text.")
    return await anyio.to_thread.run_sync(body.decode, response.encoding or "utf-8", "replace", abandon_on_cancel=True)


async def _markdown(ctx: ToolContext, media_type: str, body: bytes) -> str:
    spec = WorkerSpec(python_module("yuuki_runtime.tools.html_worker"), OWN_PYTHON)
    try:
        return str(await ctx.workers.ask(spec, (media_type, body), TIMEOUT_SECONDS))
    except TimeoutError:
        raise ToolError(f"The page could not be turned into Markdown in {TIMEOUT_SECONDS} s.") from None
    except WorkerError as error:
        raise ToolError(f"The page cannot be read as HTML: {error!s:.500}") from None
