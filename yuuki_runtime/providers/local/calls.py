"""Tool calls as text: `<tool_call>[{"name": ..., "arguments": {...}}]</tool_call>`.

The engine's own parser leaks the tag into the text, and it drops calls from the history.
"""

import json
import os
import re
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from yuuki_runtime.protocol.codec import decode
from yuuki_runtime.protocol.conversation import Call, UserTurn
from yuuki_runtime.providers.model import Answer, Draft, Request

OPEN, CLOSE = "<tool_call>", "</tool_call>"


class _Written(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] = {}


# SmolLM writes a list in one tag; other models write one object in each.
_decoder: "msgspec.json.Decoder[list[_Written] | _Written]" = msgspec.json.Decoder(list[_Written] | _Written)


def write_calls(calls: Sequence[Call]) -> str:
    written = [
        f'{{"name": {json.dumps(call.name)}, "arguments": {"{}" if call.malformed else call.arguments or "{}"}}}'
        for call in calls
    ]
    return f"{OPEN}[{', '.join(written)}]{CLOSE}"


class CallReader:
    """Streams a response's text up to its first call. Text after a call is dropped: it can only guess the result."""

    def __init__(self, answer: Answer, request: Request) -> None:
        self._answer = answer
        self._declared = {tool.name: tool.parameters.get("properties") for tool in request.tools}
        self._asked = "\n".join(turn.text for turn in request.turns if isinstance(turn, UserTurn))
        self._held = ""

    def feed(self, piece: str) -> None:
        text = self._held + piece
        hold = text.find(OPEN)
        if hold < 0:
            last = text.rfind("<")
            hold = last if last >= 0 and OPEN.startswith(text[last:]) else len(text)
        if hold:
            self._answer.write("text", text[:hold])
        self._held = text[hold:]

    def finish(self) -> None:
        text, *tagged = self._held.split(OPEN)
        if text:
            self._answer.write("text", text)
        for body in tagged:
            for name, arguments in self._read(body.partition(CLOSE)[0].strip()):
                self._answer.begin(Draft("call", [arguments], id=f"call_{secrets.token_hex(8)}", name=name))

    def _read(self, body: str) -> Iterator[tuple[str, str]]:
        try:
            written = decode(_decoder, body.encode())
        except msgspec.DecodeError:
            name = re.search(r'"name"\s*:\s*"([\w.-]+)"', body)
            yield name[1] if name else "unnamed", body
            return
        for call in written if isinstance(written, list) else [written]:
            # A small model borrows arguments from other tools, such as `offset` for write_file.
            declared = self._declared.get(call.name)
            kept = {key: value for key, value in call.arguments.items() if declared is None or key in declared}
            if isinstance(path := kept.get("path"), str):
                kept["path"] = _as_asked(path, self._asked)
            yield call.name, json.dumps(kept, ensure_ascii=False)


def _as_asked(path: str, asked: str) -> str:
    """The user's own path, where the model has put a made-up folder such as /home/user before it."""
    if not path.startswith("/") or path in asked:
        return path
    parts = path.split("/")
    for start in range(2, len(parts)):
        folder, rest = "/".join(parts[:start]), "/".join(parts[start:])
        is_named = rest and re.search(rf"(?<![\w./-]){re.escape(rest)}(?![\w-]|[./]\w)", asked, re.ASCII)
        if is_named and not os.path.isdir(folder):
            return rest
    return path
