"""The real shell. Each line of stdin is a script for its page, as JSON, or null to close the window."""

import json
import sys
import threading

import webview

from yuuki_webview.main import main


def drive():
    for line in iter(sys.stdin.readline, ""):
        while not (webview.windows and webview.windows[0].events.shown.is_set()):
            threading.Event().wait(0.02)
        window = webview.windows[0]
        if (script := json.loads(line)) is None:
            return window.destroy()
        print(window.gui.evaluate_js(script, window.uid, False) or "null", flush=True)
    return None


threading.Thread(target=drive, daemon=True).start()
main()
