"""`yuuki-webview`: one window, and the runtime behind it."""

import os
import sys
from argparse import REMAINDER, ArgumentParser
from functools import partial
from importlib import import_module
from pathlib import Path

import webview

from yuuki_webview.bridge import Bridge
from yuuki_webview.navigation import Page, confine_cocoa, confine_gtk
from yuuki_webview.runtime import Runtime

CHECKOUT = Path(__file__).resolve().parents[3]


def main() -> None:
    parser = ArgumentParser("yuuki-webview", description="Show Yuuki's web UI in a window.")
    parser.add_argument("--ui", type=Path, default=CHECKOUT / "yuuki_runtime/web/index.html", help="the page to show")
    parser.add_argument("command", nargs=REMAINDER, help="what speaks the protocol on stdio (default: yuuki serve)")
    options = parser.parse_args()
    if not options.ui.is_file():
        parser.error(f"there is no page at {options.ui}. Build it with `npm run build` in hosts/web.")
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    show(Page(options.ui.resolve()), command or [_installed_yuuki(), "serve"])


def show(page: Page, command: list[str]) -> None:
    window = webview.create_window(
        "Yuuki", page.url, width=1180, height=800, min_size=(420, 360), text_select=True, zoomable=True
    )
    assert window
    # Before the toolkit adds its own variables.
    env = dict(os.environ)
    backend, confine = ("cocoa", confine_cocoa) if sys.platform == "darwin" else ("gtk", confine_gtk)
    gui = import_module(f"webview.platforms.{backend}")
    confine(gui, page)
    bridge = Bridge(gui, window.uid, page, partial(Runtime, command, env))
    # On a Mac, Quit ends the process without returning from `start`.
    window.events.closing += bridge.close
    try:
        # A Mac reads "gtk" as "not Qt".
        webview.start(gui="gtk", private_mode=False, storage_path=str(_storage()))
    finally:
        bridge.close()


def _installed_yuuki() -> str:
    own = CHECKOUT / ".venv/bin/yuuki"
    return str(own) if own.exists() else "yuuki"


def _storage() -> Path:
    """For drafts. WKWebView ignores it and uses its own folder."""
    shared = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    return Path(os.environ.get("YUUKI_HOME") or shared / "yuuki").expanduser() / "webview"
