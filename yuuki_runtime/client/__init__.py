"""Drives the engine as a host does. `docs/python-client.md` is the manual."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from yuuki_runtime.client.client import Client as Client
    from yuuki_runtime.client.events import Appended as Appended
    from yuuki_runtime.client.events import Changed as Changed
    from yuuki_runtime.client.events import Cleared as Cleared
    from yuuki_runtime.client.events import Lost as Lost
    from yuuki_runtime.client.events import Restored as Restored
    from yuuki_runtime.client.events import Speech as Speech
    from yuuki_runtime.client.events import Trouble as Trouble
    from yuuki_runtime.client.requests import AnswerLostError as AnswerLostError
    from yuuki_runtime.client.requests import DisconnectedError as DisconnectedError
    from yuuki_runtime.client.view import View as View
    from yuuki_runtime.protocol.errors import YuukiError as YuukiError
else:
    # Loaded on demand, since every `yuuki run` passes through here on its way to `blocking`.
    _MODULES = {
        "Client": "client.client",
        **dict.fromkeys(("Appended", "Changed", "Cleared", "Lost", "Restored", "Speech", "Trouble"), "client.events"),
        **dict.fromkeys(("AnswerLostError", "DisconnectedError"), "client.requests"),
        "View": "client.view",
        "YuukiError": "protocol.errors",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"yuuki_runtime.{_MODULES[name]}"), name)
