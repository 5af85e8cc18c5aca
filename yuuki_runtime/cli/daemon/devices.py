"""`yuuki daemon pair`, `devices` and `revoke`."""

import io
import sys
import time
from argparse import ArgumentParser, Namespace
from typing import Any
from urllib.parse import urlsplit

from yuuki_runtime.cli.arguments import CommandParser
from yuuki_runtime.cli.daemon.control import ask
from yuuki_runtime.cli.process import complain, refusal
from yuuki_runtime.cli.wording import padded
from yuuki_runtime.language import _
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system import extras
from yuuki_runtime.system.addresses import is_loopback
from yuuki_runtime.system.text import one_line


def make_parser(name: str) -> ArgumentParser:
    parser = CommandParser(f"yuuki daemon {name}")
    if name == "pair":
        parser.add_argument(
            "--admin", action="store_true", help=_("let it change settings, keys and trust, and use full")
        )
        parser.add_argument("--name", help=_("what to call the device"))
    if name == "revoke":
        parser.add_argument("device", help=_("its id, or its name"))
    else:
        parser.add_argument("--json", action="store_true", help=_("print JSON"))
    return parser


def main(name: str, arguments: list[str]) -> int:
    options = make_parser(name).parse_args([codec.well_formed(argument) for argument in arguments])
    try:
        {"pair": _pair, "devices": _list, "revoke": _revoke}[name](options)
    except YuukiError as error:
        return refusal(error)
    return 0


def link_of(pairing: dict[str, Any]) -> str:
    return f"{pairing['url']}/#pair={pairing['code']}"


def _pair(options: Namespace) -> None:
    pairing = ask("device.pair", admin=options.admin, name=options.name)
    link = link_of(pairing)
    if options.json:
        sys.stdout.buffer.write(codec.encode_line(pairing | {"link": link}))
        return
    _draw(link)
    until = time.strftime("%H:%M:%S", time.localtime(pairing["expires"] / 1000))
    print(_("URL:  {url}\nCode: {code}").format(url=pairing["url"], code=pairing["code"]))
    if options.admin:
        print(_("It pairs one device as an admin, until {until}.").format(until=until))
    else:
        print(_("It pairs one device, until {until}.").format(until=until))
    if is_loopback(urlsplit(pairing["url"]).hostname or ""):
        print(
            _("Only this machine can reach that address. For a phone, see --cert and --name of `yuuki daemon start`.")
        )


def _draw(link: str) -> None:
    try:
        import segno
    except ImportError:
        complain(_("A QR code needs the `http` extra. Run: {command}").format(command=extras.command_for("http")))
        return
    code = segno.make_qr(link)
    if not sys.stdout.isatty():
        code.terminal(compact=True)
        return
    # The blocks are the light part, so they need their own colours to be read in any theme.
    code.terminal(drawing := io.StringIO(), compact=True)
    print(*(f"\x1b[97;40m{row}\x1b[0m" for row in drawing.getvalue().splitlines()), sep="\n")


def _list(options: Namespace) -> None:
    result = ask("device.list")
    if options.json:
        sys.stdout.buffer.write(codec.encode_line(result))
        return
    for device in result["devices"]:
        paired = time.strftime("%Y-%m-%d %H:%M", time.localtime(device["created"] / 1000))
        role = _("admin") if device["admin"] else _("device")
        print(f"{device['id']}  {paired}  {padded(role, 6)}  {one_line(device['name'])}")
    if not result["devices"]:
        print(_("No device is paired. `yuuki daemon pair` pairs one."))


def _revoke(options: Namespace) -> None:
    devices = ask("device.list")["devices"]
    # Ids first: a device chooses its own name, and could take another's id for it.
    ids = [x["id"] for x in devices if x["id"] == options.device] or [
        x["id"] for x in devices if x["name"] == options.device
    ]
    if len(ids) > 1:
        raise YuukiError(
            "usage", _("Several devices have that name. Give one of their ids: {ids}.").format(ids=_(", ").join(ids))
        )
    device_id = ids[0] if ids else options.device
    ask("device.revoke", deviceId=device_id)
    print(_("{device_id} is revoked.").format(device_id=device_id))
