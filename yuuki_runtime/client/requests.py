"""Commands and their answers, whatever carries them."""

import asyncio
import base64
import itertools
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Any

from yuuki_runtime.language import N_
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.cuts import cuts_of
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import INPUT_LINE_BYTES, MIB

Event = dict[str, Any]


class DisconnectedError(YuukiError):
    """There is no connection, and the client is not trying to make one. A command that gets this was never sent."""


class AnswerLostError(YuukiError):
    """The connection ended before the answer came, so the command may or may not have taken effect."""


_ERRORS = {"disconnected": DisconnectedError, "answer_lost": AnswerLostError}


class PendingCommand:
    def __init__(self, command: Event) -> None:
        self.command = command
        self.line = codec.encode(command)
        if len(self.line) > INPUT_LINE_BYTES:
            raise YuukiError(
                "line_too_long",
                N_("The input is larger than {input_line_bytes} MiB.").format(input_line_bytes=INPUT_LINE_BYTES // MIB),
            )
        self.answer: asyncio.Future[Event] = asyncio.get_running_loop().create_future()
        self.times_sent = 0

    def settle(self, answer: Event) -> None:
        if not self.answer.cancelled():
            self.answer.set_result(answer)

    def fail(self, code: str, message: str) -> None:
        self.settle({"type": "error", "id": self.command["id"], "code": code, "message": message})


def result_of(answer: Event) -> Event:
    if answer["type"] == "error":
        raise _ERRORS.get(answer["code"], YuukiError)(answer["code"], answer["message"])
    result: Event = answer["result"]
    return result


def cut_artifacts(record: Event) -> dict[str, str]:
    """The artifact of each cut field that has one."""
    return {field: cut["artifactId"] for field, cut in cuts_of(record).items() if cut["artifactId"]}


class Requester(ABC):
    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._unanswered: dict[str, PendingCommand] = {}

    def send(self, op: str, **fields: Any) -> "asyncio.Future[Event]":
        """Fields that are None are left out. The future gets the reply or the error."""
        request = self._new_request(op, fields)
        self._submit(request)
        return request.answer

    async def request(self, op: str, **fields: Any) -> Event:
        return result_of(await self.send(op, **fields))

    async def whole_field(self, record: Event, field: str) -> str:
        """A record's text field, from its artifact if it was cut."""
        artifact_id = cut_artifacts(record).get(field)
        return "".join([page async for page in self.pages(artifact_id)]) if artifact_id else record.get(field, "")

    async def read_artifact(self, artifact_id: str) -> bytes:
        return b"".join([base64.b64decode(page) async for page in self.pages(artifact_id, "base64")])

    async def pages(self, artifact_id: str, encoding: str | None = None) -> AsyncIterator[str]:
        offset = 0
        while offset is not None:
            page = await self.request("artifact.read", artifactId=artifact_id, offset=offset, encoding=encoding)
            yield page["text"]
            offset = page["next"]

    @abstractmethod
    def _submit(self, request: PendingCommand) -> None:
        """Puts it into `_unanswered` when it goes to the runtime."""

    def _new_request(self, op: str, fields: Event) -> PendingCommand:
        stated = {name: value for name, value in fields.items() if value is not None}
        return PendingCommand({"op": op, "id": str(next(self._ids))} | stated)

    def _answered_by(self, event: Event) -> PendingCommand | None:
        return self._unanswered.pop(event["id"], None) if event["type"] in ("reply", "error") else None
