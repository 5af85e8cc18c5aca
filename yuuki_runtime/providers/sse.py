"""Server-sent events, a network chunk at a time."""

from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.providers.model import ModelError

MAX_EVENT_BYTES = 32 * MIB


class EventStream:
    """Yields each event's data. Every wire repeats the event's name inside it, so names are dropped."""

    def __init__(self) -> None:
        self._partial = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if self._after_cr and chunk[:1] == b"\n":
            chunk = chunk[1:]
        last = chunk[-1:]
        self._after_cr = last == b"\r"
        lines = chunk.splitlines()
        rest = lines.pop() if last not in b"\r\n" else b""
        if self._partial and lines:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        events = []
        for line in lines:
            if not line:
                if self._data:
                    events.append(b"\n".join(self._data))
                    self._data, self._size = [], 0
            # GPUStack reports a failure in an `error` field of its own.
            elif line.startswith((b"data:", b"error:", b"\xef\xbb\xbfdata:")) and (
                data := line.partition(b":")[2].strip()
            ):
                self._data.append(data)
                self._size += len(line)
        if self._size + len(self._partial) > MAX_EVENT_BYTES:
            raise ModelError("provider_error", "The server sent an event larger than 32 MiB.")
        return events

    def end(self) -> list[bytes]:
        """An event that the stream did not close. It may be whole or cut."""
        return self.feed(b"\n\n\n")
