"""A client without asyncio or msgspec, which take longer to import than the daemon takes to start a run."""

import itertools
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from yuuki_runtime.language import N_
from yuuki_runtime.protocol.cuts import cuts_of
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import INPUT_LINE_BYTES, KIB, MIB
from yuuki_runtime.system.outlet import Outlet

Event = dict[str, Any]

LOST = YuukiError("disconnected", N_("The daemon has stopped, and the task with it. Go on with --continue."))


class BlockingClient:
    """Its runs end with its `link`. `wait` blocks for a while, and calls `read` and `commands.flush` when due."""

    def __init__(
        self, link: socket.SocketType, wait: Callable[[], None], on_event: Callable[[Event, bytes], None]
    ) -> None:
        self._link, self._wait, self._on_event = link, wait, on_event
        self._ids = itertools.count(1)
        self._answers: dict[str, Event] = {}
        self._partial = b""
        self.commands = Outlet(link.fileno())
        self.lost = False

    def fileno(self) -> int:
        return self._link.fileno()

    @property
    def stopping(self) -> bool:
        """No further command will be answered."""
        return self.lost or self.commands.closed

    def send(self, op: str, **fields: Any) -> str:
        """Fields that are None are left out. Returns the command's id."""
        stated = {name: value for name, value in fields.items() if value is not None}
        command_id = str(next(self._ids))
        text = json.dumps({"op": op, "id": command_id} | stated, ensure_ascii=False, separators=(",", ":"))
        if len(line := text.encode(errors="replace")) > INPUT_LINE_BYTES:
            message = N_("The input is larger than {input_line_bytes} MiB.")
            raise YuukiError("line_too_long", message.format(input_line_bytes=INPUT_LINE_BYTES // MIB))
        self.commands.write(line + b"\n")
        return command_id

    def request(self, op: str, **fields: Any) -> Event:
        if self.stopping:
            raise LOST
        command_id = self.send(op, **fields)
        self.wait_until(lambda: command_id in self._answers)
        answer = self._answers.pop(command_id)
        if answer["type"] == "error":
            raise YuukiError(answer["code"], answer["message"])
        result: Event = answer["result"]
        return result

    def whole_field(self, record: Event, field: str) -> str:
        """A record's text field, from its artifact if it was cut."""
        if not (artifact_id := cuts_of(record).get(field, {}).get("artifactId")):
            return str(record.get(field, ""))
        pages = [self.request("artifact.read", artifactId=artifact_id)]
        while (offset := pages[-1]["next"]) is not None:
            pages.append(self.request("artifact.read", artifactId=artifact_id, offset=offset))
        return "".join(page["text"] for page in pages)

    def wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            if self.lost:
                raise LOST
            self._wait()

    def read(self) -> None:
        try:
            data = self._link.recv(256 * KIB)
        except OSError:
            data = b""
        self.lost = not data
        *lines, self._partial = (self._partial + data).split(b"\n")
        for line in lines:
            self._on_event(event := json.loads(line), line + b"\n")
            if event["type"] in ("reply", "error"):
                self._answers[event["id"]] = event

    def interrupt(self) -> None:
        """Ends its runs and their jobs. Their last records still come."""
        self.commands.close()
        with suppress(OSError):
            self._link.shutdown(socket.SHUT_WR)

    def close(self, patience: float | None) -> None:
        """Waits for the runtime to hang up, unless that is silent for `patience` seconds."""
        self.interrupt()
        self._link.settimeout(patience)
        while not self.lost:
            self.read()
        self._link.close()
