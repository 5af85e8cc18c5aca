"""Keeps the window on the UI. pywebview would follow any link, and hand any scheme to the system."""

import webbrowser
from pathlib import Path
from threading import Thread
from typing import Any


class Page:
    def __init__(self, file: Path) -> None:
        self.address = file.as_uri()
        self.url = f"{self.address}#bridge"

    def admits(self, url: str, clicked: bool) -> bool:
        """Whether the window may go there. A web link that was clicked goes to the browser instead."""
        if clicked and url.startswith(("http://", "https://")):
            Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        # A link to the page itself would only lose the hash.
        return not clicked and url.partition("#")[0] == self.address


def confine_gtk(gui: Any, page: Page) -> None:
    kinds = gui.webkit.PolicyDecisionType

    def decide(_: object, view: object, decision: Any, kind: object) -> bool:
        if kind == kinds.RESPONSE:
            return False
        action = decision.get_navigation_action()
        clicked = action.get_navigation_type() == gui.webkit.NavigationType.LINK_CLICKED
        admitted = page.admits(action.get_request().get_uri(), clicked) and kind == kinds.NAVIGATION_ACTION
        (decision.use if admitted else decision.ignore)()
        return True

    def equip(browser: Any, window: object, make: Any = gui.BrowserView.__init__) -> None:
        make(browser, window)
        # WKWebView does this by itself.
        browser.webview.connect("web-process-terminated", lambda view, _: view.reload())

    gui.BrowserView.on_navigation = decide
    gui.BrowserView.__init__ = equip


def confine_cocoa(gui: Any, page: Page) -> None:
    class ConfinedDelegate(gui.BrowserView.BrowserDelegate):  # type: ignore[misc]
        def webView_decidePolicyForNavigationAction_decisionHandler_(
            self, view: object, action: Any, decide: Any
        ) -> None:
            clicked = action.navigationType() == gui.WebKit.WKNavigationTypeLinkActivated
            admitted = page.admits(str(action.request().URL().absoluteString()), clicked)
            decide(gui.WebKit.WKNavigationActionPolicyAllow if admitted else gui.WebKit.WKNavigationActionPolicyCancel)

    gui.BrowserView.BrowserDelegate = ConfinedDelegate
