"""Opens an address in the user's browser."""

import os
import sys
import threading


def open_browser(url: str, wait: float = 0) -> None:
    """Only on a desktop. Elsewhere Python would start a text browser, which takes over the terminal."""
    on_mac_desktop = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    if on_mac_desktop or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        import webbrowser

        # Some launchers return only when the browser is closed.
        opening = threading.Thread(target=webbrowser.open, args=(url,), daemon=True)
        opening.start()
        opening.join(wait)
