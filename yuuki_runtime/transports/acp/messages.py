"""A session's text. ACP can only append to it, so what cannot be taken back is explained."""

from typing import Any

from yuuki_runtime.protocol.limits import FIELD_BYTES
from yuuki_runtime.transports.acp.content import image_block, text_block, whole_text
from yuuki_runtime.transports.acp.editor import Editor
from yuuki_runtime.transports.acp.runtime import Client, Json

_CHUNKS = {"reasoning": "agent_thought_chunk", "text": "agent_message_chunk", "refusal": "agent_message_chunk"}
_WARNINGS = ("retry", "extension", "budget", "settings")


class Messages:
    def __init__(self, client: Client, editor: Editor, session_id: str) -> None:
        self._client, self._editor, self._session_id = client, editor, session_id
        # How many characters of each field of a streaming message the editor has.
        self._streaming: dict[str, dict[str, int]] = {}
        self._finished: set[str] = set()
        self._unfinished: str | None = None
        self._noticed: dict[str, str] = {}

    async def append(self, message_id: str, field: str, text: str) -> None:
        if (sent := self._streaming.get(message_id)) is not None and field in sent:
            sent[field] += len(text)
            await self._write(_CHUNKS[field], message_id, text)

    async def from_model(self, message: Json) -> None:
        message_id = message["id"]
        if message.get("removed") == "retried":
            if any(self._streaming.pop(message_id, {}).values()) or self._unfinished == message_id:
                self._unfinished = None
                await self.remark(f"{message_id}-retried", "The attempt above broke off and is discarded.")
        elif "removed" not in message and message_id not in self._finished:
            sent = self._streaming.setdefault(message_id, dict.fromkeys(_CHUNKS, 0))
            ended = message["status"] != "streaming"
            for field in _CHUNKS:
                text = await whole_text(self._client, message, field) if ended else message.get(field) or ""
                await self.append(message_id, field, text[sent[field] :])
            if ended:
                del self._streaming[message_id]
                self._finished.add(message_id)
                self._unfinished = message_id if message["status"] == "partial" and any(sent.values()) else None

    async def from_user(self, message: Json, *, typed_here: bool) -> None:
        if "removed" in message or message["id"] in self._finished:
            return
        self._finished.add(message["id"])
        if typed_here:
            return
        await self._write("user_message_chunk", message["id"], await whole_text(self._client, message, "text"))
        for attached in message.get("attachments", ()):
            block = text_block(f"\n\n[Attached file: {attached['name']}]")
            if attached.get("artifactId"):
                block = await image_block(self._client, attached)
            await self._update("user_message_chunk", messageId=message["id"], content=block)

    async def notice(self, notice: Json) -> None:
        text = notice["text"]
        if "removed" in notice or not text or self._noticed.get(notice["id"]) == text:
            return
        self._noticed[notice["id"]] = text
        if self._editor.shows_notices:
            await self._update("notice", severity="warning" if notice["kind"] in _WARNINGS else "info", title=text)
        else:
            await self.remark(notice["id"], text)

    async def remark(self, remark_id: str, text: str) -> None:
        """Yuuki's own words, set apart from the model's."""
        await self.say(remark_id, "> Yuuki: " + text.replace("\n", "\n> "))

    async def say(self, message_id: str, text: str) -> None:
        await self._write("agent_message_chunk", message_id, f"\n\n{text}\n\n")

    async def _write(self, kind: str, message_id: str, text: str) -> None:
        for start in range(0, len(text), FIELD_BYTES):
            await self._update(kind, messageId=message_id, content=text_block(text[start : start + FIELD_BYTES]))

    async def _update(self, kind: str, /, **fields: Any) -> None:
        await self._editor.update(self._session_id, kind, **fields)
