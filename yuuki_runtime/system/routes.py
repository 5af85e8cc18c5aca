"""The way to a server: through which proxy, trusting whom, and which of the two is to blame for a failure."""

import ipaddress
import os
import re
import ssl
import sys
import threading
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import unquote

import anyio
import httpx

from yuuki_runtime.language import N_, edited, message_of
from yuuki_runtime.system.addresses import address_of, is_loopback

# Gives the user's own file of authorities. It is asked for each new TLS connection, so that a change takes effect.
CaFile = Callable[[], str | None]


_KINDS = {"http": "http", "https": "https", "socks": "socks5", "socks5": "socks5", "socks5h": "socks5"}
_PORTS = {"http": 80, "https": 443, "socks5": 1080}
# The login ends at the last @, because people seldom escape a password.
_PROXY = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:(?P<login>.*)@)?(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(?P<port>[0-9]{1,5}))?/?"
)
_SOCKS_FIELD_BYTES = 255
# Debian and Alpine, Fedora, SUSE. A Python that brings its own OpenSSL may look in none of them.
_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
)
_loading = threading.Lock()


class RouteError(httpx.TransportError):
    """The message is whole: it names the cause and the remedy, and holds no password."""

    def __init__(self, code: Literal["proxy", "certificate"], message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.retryable = retryable


class NotConnectedError(Exception):
    """The message is a sentence for the command. With `refused`, trying again is of no use."""

    def __init__(self, message: str, *, refused: bool = True) -> None:
        super().__init__(message)
        self.refused = refused


@dataclass(frozen=True, slots=True)
class Proxy:
    """`url` holds no login. `source` is the variable that named it."""

    url: httpx.URL
    source: str
    login: tuple[str, str] | None = field(repr=False)

    def __str__(self) -> str:
        return str(self.named)

    @property
    def named(self) -> str:
        return N_("{url} (from {source})").format(url=self.url, source=self.source)


class Route(NamedTuple):
    """`tls` is None if neither the server nor the proxy speaks it."""

    proxy: Proxy | None = None
    tls: ssl.SSLContext | None = None

    def blame(self, error: Exception, host: str) -> RouteError | None:
        """The failure in the route's terms, or None if the route had no part in it."""
        proxy = self.proxy
        if rejection := _rejection(error):
            whose = host
            if proxy:
                if proxy.url.scheme == "https":
                    whose = N_("{host}, or of the proxy {proxy},").format(host=host, proxy=proxy.named)
                else:
                    whose = N_("{host}, reached through the proxy {proxy},").format(host=host, proxy=proxy.named)
            reason = getattr(rejection, "verify_message", None) or rejection
            remedy = N_("If a private authority signed it, name that authority's PEM file as `ca_file` in config.toml.")
            return RouteError(
                "certificate",
                N_("The certificate of {whose} is not trusted: {reason}. {remedy}").format(
                    whose=whose, reason=reason, remedy=remedy
                ),
            )
        if proxy is None:
            return None
        cause = edited(message_of(error) or type(error).__name__, lambda text: text.rstrip("."))
        if isinstance(error, httpx.ProxyError) and (cause.startswith("407") or "password" in cause.lower()):
            remedy = N_("Check the USER:PASSWORD@ in its address.")
            return RouteError(
                "proxy",
                N_("The proxy {proxy} wants a valid user name and password. {remedy}").format(
                    remedy=remedy, proxy=proxy.named
                ),
            )
        if proxy.login and proxy.login[1]:
            cause = cause.replace(proxy.login[1], "[password]")
        message = N_(
            "No answer from {host} through the proxy {proxy}: {cause}. Check it, or list the host in NO_PROXY."
        ).format(host=host, cause=cause, proxy=proxy.named)
        return RouteError("proxy", message, retryable=not cause.startswith("403"))


async def route_to(url: httpx.URL, ca_file: CaFile) -> Route:
    if url.scheme == "http" and is_loopback(url.host):
        return Route()
    return await anyio.to_thread.run_sync(_choose, url, ca_file, abandon_on_cancel=True)


def _choose(url: httpx.URL, ca_file: CaFile) -> Route:
    try:
        proxy = proxy_for(url)
        encrypted = url.scheme == "https" or (proxy and proxy.url.scheme == "https")
        return Route(proxy, _tls_context(ca_file()) if encrypted else None)
    except BadProxy as error:
        # Going direct instead would send traffic where the user meant it not to go.
        raise RouteError("proxy", message_of(error)) from None


def _rejection(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error


class BadProxy(Exception):
    """The message names the variable but never quotes it, since a password may be anywhere in a malformed value."""


def proxy_for(url: httpx.URL) -> Proxy | None:
    """It may block: macOS is asked for its settings, and may look the name up to apply its exceptions."""
    if is_loopback(url.host):
        return None
    proxies = urllib.request.getproxies()
    key = next((key for key in (url.scheme, "all", "socks") if proxies.get(key, "").strip()), None)
    if key is None:
        return None
    value = proxies[key]
    if variable := next((name for name in os.environ if _names(name, key, value)), None):
        entries = re.split(r"[\s,;]+", proxies.get("no", "").lower())
        return None if any(_exempts(entry, url) for entry in entries) else _parsed(key, value, variable)
    return None if urllib.request.proxy_bypass(url.host) else _parsed(key, value, N_("the system's settings"))


def _names(variable: str, key: str, value: str) -> bool:
    return variable.lower() == f"{key}_proxy" and os.environ[variable] == value


def _parsed(key: str, value: str, source: str) -> Proxy:
    if found := _PROXY.fullmatch(value.strip()):
        # urllib writes the SOCKS proxy of macOS as http://.
        kind = "socks5" if key == "socks" else _KINDS.get((found["scheme"] or "http").lower())
        user, _, password = map(unquote, (found["login"] or "").partition(":"))
        with suppress(httpx.InvalidURL, UnicodeError):
            fits = max(len(user.encode()), len(password.encode())) <= _SOCKS_FIELD_BYTES or kind != "socks5"
            if kind and fits and 0 < (port := int(found["port"] or _PORTS[kind])) < 2**16:
                url = httpx.URL(f"{kind}://{found['host'].encode('idna').decode()}:{port}")
                return Proxy(url, source, (user, password) if found["login"] else None)
    form = N_("http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT, with any USER:PASSWORD@ before the host")
    raise BadProxy(N_("The proxy in {source} cannot be used. Write it as {form}.").format(source=source, form=form))


def _exempts(entry: str, url: httpx.URL) -> bool:
    """Whether one entry of NO_PROXY covers the address. An entry that makes no sense covers nothing."""
    name = entry
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", entry):
        name = with_port[1]
        if int(with_port[2]) != (url.port or _PORTS[url.scheme]):
            return False
    if name == "*":
        return True
    if address := address_of(url.host):
        with suppress(ValueError):
            return address in ipaddress.ip_network(re.sub(r"[\[\]]", "", name), strict=False)
        return False
    name = name.removeprefix("*").strip(".")
    hosts = url.host, url.raw_host.decode()
    return bool(name) and any(f".{host.rstrip('.')}".endswith(f".{name}") for host in hosts)


def _tls_context(ca_file: str | None) -> ssl.SSLContext:
    """Trusts the system's authorities and the user's. It blocks while they load, which is once per change."""
    named = {"SSL_CERT_FILE": os.environ.get("SSL_CERT_FILE"), "`ca_file`": ca_file}
    files = tuple((source, path, _version(source, path)) for source, path in named.items() if path)
    with _loading:
        return _context(files)


def _version(source: str, path: str) -> float:
    if not os.path.isfile(path):
        remedy = N_("Point it to certificates in PEM form.")
        raise RouteError(
            "certificate",
            N_("{source} names {path}, which is not a file. {remedy}").format(source=source, path=path, remedy=remedy),
        )
    return os.path.getmtime(path)


@lru_cache(maxsize=1)
def _context(files: tuple[tuple[str, str, float], ...]) -> ssl.SSLContext:
    context = _system_context()
    for source, path, _ in files:
        try:
            context.load_verify_locations(path)
        except OSError as error:
            reason = N_("it holds no certificate in PEM form") if isinstance(error, ssl.SSLError) else error.strerror
            raise RouteError(
                "certificate",
                N_("{source} names {path}, which cannot be used: {reason}.").format(
                    source=source, path=path, reason=reason
                ),
            ) from None
    return context


def _system_context() -> ssl.SSLContext:
    if sys.platform == "darwin":
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # On Linux truststore reads these same files anew for each connection, under a lock that the event loop awaits.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_default_verify_paths()
    if not ssl.get_default_verify_paths().cafile:
        import certifi

        context.load_verify_locations(next(filter(os.path.isfile, _BUNDLES), None) or certifi.where())
    return context
