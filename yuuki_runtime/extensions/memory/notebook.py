"""One memory file, as one session's system prompt shows it."""

from contextlib import suppress
from pathlib import Path

import msgspec

from yuuki_runtime.config.files import replace_file
from yuuki_runtime.config.reading import UnusableError, text_of
from yuuki_runtime.protocol.conversation import FileIntent
from yuuki_runtime.protocol.limits import KIB
from yuuki_runtime.tools.base import ToolError
from yuuki_runtime.tools.files.disk import current_bytes, digest

MAX_BYTES = 16 * KIB
MAX_DIGESTS = 100


class _Pin(msgspec.Struct, frozen=True):
    """`shown` stands for the file as long as that has one of these `digests`. None is no file."""

    shown: str
    digests: list[str | None]


class Notebook:
    """A session's own writes are in its messages already, and showing them again would cost it the provider's cache.

    So before such a write, the text as it is shown gets pinned. Anyone else's change to the file ends the pin.
    """

    def __init__(self, path: str, pin_file: str) -> None:
        self.path = path
        self.problem = ""
        self._pin_file = pin_file
        self._pin = _Pin("", [None])

    @property
    def shown(self) -> str:
        return self._pin.shown

    def load(self) -> None:
        try:
            data = current_bytes(Path(self.path))
            text = text_of(data or b"").strip()
        except UnusableError as error:
            self.problem = f"The memory in {self.path} is left out: it {error}."
        except (OSError, ToolError) as error:
            self.problem = f"The memory in {self.path} is left out: it cannot be read: {error}"
        else:
            now = None if data is None else digest(data)
            self._pin = _Pin(self._bounded(text), [now])
            with suppress(OSError, msgspec.DecodeError):
                stored = msgspec.json.decode(Path(self._pin_file).read_bytes(), type=_Pin)
                if now in stored.digests:
                    self._pin = stored
                else:
                    Path(self._pin_file).unlink()

    def pin(self, write: FileIntent) -> None:
        if write.before in self._pin.digests:
            self._pin = _Pin(self.shown, [*self._pin.digests[-MAX_DIGESTS:], write.after])
            # Without a pin, only the cache is lost.
            with suppress(OSError):
                replace_file(Path(self._pin_file), msgspec.json.encode(self._pin))

    def _bounded(self, text: str) -> str:
        if len(data := text.encode()) <= MAX_BYTES:
            return text
        self.problem = f"The model is shown only the first 16 KiB of the memory in {self.path}. Shorten it."
        return data[:MAX_BYTES].decode(errors="ignore") + "\n[The rest is left out. Read the file if you need it.]"
