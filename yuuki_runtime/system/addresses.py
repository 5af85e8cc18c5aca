"""Tells this machine and its own network from the internet, and spells hosts."""

import ipaddress
import re
import socket
from contextlib import suppress

# Proxies in "fake IP" mode, common in China, answer every name from this range.
_FAKE_IPS = ipaddress.ip_network("198.18.0.0/15")


def address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """None for a name. Forms such as 2130706433 and ::ffff:127.0.0.1 count as what they stand for."""
    with suppress(OSError, ValueError):
        return ipaddress.IPv4Address(socket.inet_aton(host))
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        return address.ipv4_mapped or address
    return None


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return address.is_loopback or address.is_unspecified if address else f".{host.rstrip('.')}".endswith(".localhost")


def is_fake(host: str) -> bool:
    """Whether it only stands for a name, which a proxy on this machine will resolve."""
    return (address := address_of(host)) is not None and address in _FAKE_IPS


def is_private(host: str) -> bool:
    if address := address_of(host):
        return not address.is_global and address not in _FAKE_IPS
    name = host.rstrip(".")
    return "." not in name or name.endswith((".localhost", ".local", ".internal", ".lan", ".home.arpa"))


def canonical_host(host: str) -> str | None:
    """The one spelling that is judged, shown and dialled. None for what is neither a name nor an address."""
    with suppress(UnicodeError):
        name = host.encode("idna").decode().lower().removesuffix(".")
        if re.fullmatch(r"[\w.:-]{1,253}", name):
            return str(address) if (address := address_of(name)) else None if ":" in name else name
    return None


def authority(host: str, port: int | None = None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def tunnel_url(host: str, port: int) -> str:
    return f"https://{authority(host)}/" if port == 443 else f"tcp://{authority(host, port)}"
