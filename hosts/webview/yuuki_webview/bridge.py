"""Carries lines between the page and the runtime.

It takes the place of pywebview's own bridge, which needs `eval`, runs each call on a thread of its own and so loses
their order, and lets any page reach Python objects.
"""

import json
import secrets
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import Any

from yuuki_webview.navigation import Page
from yuuki_webview.runtime import Listener, Runtime

PAGE_SIDE = Path(__file__).with_name("bridge.js").read_text(encoding="ascii")


class Bridge:
    def __init__(self, gui: Any, window_id: str, page: Page, start: Callable[[Listener], Runtime]) -> None:
        self._gui, self._window_id, self._page, self._start = gui, window_id, page, start
        # Any frame can post a message, but only the UI is told this.
        self._secret = secrets.token_hex()
        self._runtime: Runtime | None = None
        self._closed = False
        gui.inject_pywebview = self._greet
        gui.js_bridge_call = self._receive

    def close(self) -> None:
        self._closed = True
        if self._runtime:
            self._runtime.stop()

    def _greet(self, *_: object) -> None:
        self._call_soon(f"(secret => {{ {PAGE_SIDE} }})", self._secret)

    def _receive(self, _: object, kind: str, value: object, secret: str) -> None:
        if self._closed or secret != self._secret or not isinstance(value, str):
            return
        if kind == "connect":
            self._connect(value)
        elif kind == "send" and self._runtime:
            self._runtime.send(value)

    def _connect(self, link: str) -> None:
        def listener(kind: str, value: object) -> None:
            if not self._closed:
                self._call("window.yuuki?.deliver", link, kind, value)

        if self._runtime and self._runtime.hand_to(listener):
            return
        try:
            self._runtime = self._start(listener)
        except OSError as error:
            self._call_soon("window.yuuki?.deliver", link, "end", f"The runtime cannot be started: {error}.")

    def _call_soon(self, function: str, *arguments: object) -> None:
        Thread(target=self._call, args=(function, *arguments), daemon=True).start()

    def _call(self, function: str, *arguments: object) -> None:
        """Waits for the page, so it is never called on the main thread. Arguments go as ASCII JSON: literals only."""
        on_page = f"location.href.split('#')[0] === {json.dumps(self._page.address)}"
        self._gui.evaluate_js(f"void ({on_page} && {function}(...{json.dumps(arguments)}))", self._window_id, False)
