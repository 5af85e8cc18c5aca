"""A history as messages of blocks, which is the shape that Anthropic, Gemini and Bedrock share."""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import AssistantTurn, Call, CallResult, Image, UserTurn
from yuuki_runtime.providers.catalogue import Provider
from yuuki_runtime.providers.model import Request
from yuuki_runtime.providers.wires.base import NO_IMAGES, Exchange, unencoded

# Bytes in a part are encoded as base64.
Part = dict[str, Any]

NO_MESSAGE = "[No message.]"
_CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Dialogue(ABC):
    """Encodes each turn once. `encoded` stops inside the last message's list of blocks, so it only ever grows."""

    ASSISTANT: ClassVar[str] = "assistant"
    BLOCKS: ClassVar[str] = "content"
    # Whether the user's consecutive messages must be joined into one.
    ALTERNATES: ClassVar[bool] = False

    def __init__(self, provider: Provider, model: str, request: Request, digest: int) -> None:
        self.provider, self.model = provider, model
        self.encoded = bytearray()
        self.digest = digest
        self._role = ""
        self._used_ids: set[str] = set()
        self._sent_ids: dict[str, str] = {}

    @classmethod
    def of(cls, provider: Provider, model: str, request: Request) -> Self:
        digest = zlib.crc32(codec.encode((request.system, request.tools)))
        dialogue, exchanges = unencoded(
            request, (provider, model, digest), lambda: cls(provider, model, request, digest)
        )
        for exchange in exchanges:
            dialogue.add(exchange)
        request.digest = dialogue.digest
        return dialogue

    def body(self, options: dict[str, Any], field: str, last: bytes = b"") -> bytes:
        """`last` ends the last message in this request only."""
        opening = b'%b%b"%b":[' % (codec.encode(options)[:-1], b"," if options else b"", field.encode())
        return b"".join((opening, self.encoded, last, b"]}]}" if self.encoded else b"]}"))

    @abstractmethod
    def text(self, text: str) -> Part: ...

    @abstractmethod
    def image(self, image: Image) -> Part: ...

    @abstractmethod
    def assistant(self, turn: AssistantTurn, own: bool) -> list[Part]:
        """`own`: this very model made the turn, so its signed reasoning may go back."""

    @abstractmethod
    def results(self, results: list[CallResult]) -> None:
        """Add them with `say`."""

    def say(self, role: str, parts: list[Part]) -> None:
        blocks = codec.encode(parts)[1:-1]
        if role == self._role and self.ALTERNATES:
            added = b"," + blocks
        else:
            closing = b"]}," if self._role else b""
            added = b'%b{"role":"%b","%b":[%b' % (closing, role.encode(), self.BLOCKS.encode(), blocks)
        self._role = role
        self.encoded += added
        self.digest = zlib.crc32(added, self.digest)

    def user(self, text: str, images: Sequence[Image]) -> None:
        self.say("user", self.content(text, images, NO_MESSAGE))

    def content(self, text: str, images: Sequence[Image], if_blank: str = "(no output)") -> list[Part]:
        """Never a blank text, which all three refuse."""
        if images and not self.provider.images:
            text, images = f"{text}\n{NO_IMAGES}", ()
        parts = [self.text(text)] if text.strip() else []
        return parts + [self.image(image) for image in images] or [self.text(if_blank)]

    def images_after(self, results: list[CallResult]) -> None:
        """For a model whose results hold only text."""
        if images := [image for result in results for image in result.images]:
            self.user("[The images from those calls:]", images)

    def call_id(self, stored: str) -> str:
        return self._sent_ids.get(stored, stored)

    def add(self, turn: Exchange) -> None:
        if isinstance(turn, UserTurn):
            self.user(turn.text, turn.images)
        elif isinstance(turn, AssistantTurn):
            # The prompt before it has been dropped.
            if self._role != "user":
                self.user("", ())
            self._sent_ids = {block.id: self._claim(block.id) for block in turn.blocks if isinstance(block, Call)}
            parts = self.assistant(turn, turn.model == f"{self.provider.name}/{self.model}")
            self.say(self.ASSISTANT, parts or [self.text(NO_MESSAGE)])
        else:
            self.results(turn)

    def _claim(self, call_id: str) -> str:
        """An id must be unique in the whole history, and some servers count from 0 in every response."""
        number = len(self._used_ids)
        while call_id in self._used_ids or not _CALL_ID.fullmatch(call_id):
            call_id, number = f"call_{number}", number + 1
        self._used_ids.add(call_id)
        return call_id


def arguments(call: Call) -> dict[str, Any]:
    return {} if call.malformed or not call.arguments.strip() else codec.decode_object(call.arguments)


def tool_name(name: str) -> str:
    """A model can call a name that no tool may have, and a history with it would be refused for good."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64]
