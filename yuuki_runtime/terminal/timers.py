"""Doing something later, in a widget's own turn."""

import asyncio
from collections.abc import Callable

from textual.message_pump import MessagePump


def after(seconds: float, node: MessagePump, action: Callable[[], object]) -> None:
    """Textual's `set_timer` never fires if its time has passed before it first waits, as on a busy machine."""
    asyncio.get_running_loop().call_later(seconds, node.call_next, action)
