"""Asking whether there is a newer Yuuki."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yuuki_runtime.terminal.app import Terminal


async def check(ui: "Terminal", _: str) -> None:
    ui.say("Checking for an update…")
    result = await ui.client.request("update.check")
    message = result["message"]
    details = [result.get("url"), result.get("notes")] if result["status"] == "newer" else []
    ui.say("\n".join([message, *(each for each in details if each and each not in message)]))
