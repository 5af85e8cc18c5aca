"""ACP's content blocks, from an editor's prompt and for its screen. An editor reads text as Markdown."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import msgspec
from acp.schema import (
    EmbeddedResourceContentBlock,
    ImageContentBlock,
    ResourceContentBlock,
    TextContentBlock,
    TextResourceContents,
)

from yuuki_runtime.language import N_, _
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.cuts import cuts_of
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.text import needs_file_names
from yuuki_runtime.transports.acp.peers import EngineClient, Json
from yuuki_runtime.transports.acp.wire import invalid

NAME_CHARACTERS = 256
_HUNK = re.compile(r"^@@ -\d+,\d+ \+(\d+),\d+ @@\n", re.MULTILINE)


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def in_call(block: Json) -> Json:
    return {"type": "content", "content": block}


def prose(text: str) -> Json:
    return in_call(text_block(text))


def verbatim(text: str, language: str = "") -> Json:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    body = text.removesuffix("\n")
    return prose(f"{fence}{language}\n{body}\n{fence}")


async def whole_text(client: EngineClient, record: Json, field: str) -> str:
    """If the rest of a cut field is lost, the text says so."""
    cut, text = cuts_of(record).get(field), str(record.get(field) or "")
    if cut is None:
        return text
    with suppress(YuukiError):
        if cut["artifactId"]:
            return await client.whole_field(record, field)
    return _("{text}\n[Cut: the rest of these {bytes} bytes cannot be read.]\n").format(text=text, bytes=cut["bytes"])


async def whole_object(client: EngineClient, record: Json, field: str) -> Json:
    """It is empty if the rest of a cut field is lost: half a diff would look like another change."""
    if field not in cuts_of(record):
        return record.get(field) or {}
    with suppress(msgspec.DecodeError):
        return codec.decode_object(await whole_text(client, record, field))
    return {}


async def whole_shown(client: EngineClient, asked: Json, field: str) -> str:
    """A field of an approval, with any hidden characters spelled out."""
    if field not in asked.get("shown", ()):
        return (await whole_text(client, asked, field)).replace("\r\n", "\n")
    if shown := await whole_object(client, asked, "shown"):
        return str(shown[field])
    return _("{shown}\n[Cut: the rest cannot be read.]\n").format(shown=asked["shown"][field])


async def image_block(client: EngineClient, image: Json) -> Json:
    try:
        data = await client.read_artifact(image["artifactId"])
    except YuukiError as error:
        return text_block(_("[The image cannot be shown. {message}]").format(message=error.message))
    return {"type": "image", "mimeType": image["mediaType"], "data": base64.b64encode(data).decode()}


def prompt_of(blocks: Sequence[object]) -> Json:
    """The fields of `run.start`. A link is only named, so that whatever the model reads of it passes the policy."""
    text, attachments = "", []
    for block in blocks:
        match block:
            case TextContentBlock():
                text = _joined(text, block.text)
            case ResourceContentBlock():
                text = _joined(text, f"[{block.name}]({_place(block.uri)})")
            case ImageContentBlock():
                attachments.append(_attachment(_place(block.uri or "image"), block.data, block.mime_type))
            case EmbeddedResourceContentBlock(resource=TextResourceContents() as resource):
                text = _joined(text, _place(resource.uri))
                data = base64.b64encode(resource.text.encode()).decode()
                attachments.append(_attachment(_place(resource.uri), data, "text/plain"))
            case EmbeddedResourceContentBlock(resource=blob) if not isinstance(blob, TextResourceContents):
                attachments.append(_attachment(_place(blob.uri), blob.blob, blob.mime_type))
            case _:
                raise invalid(N_("A prompt may hold text, images and resources, but no audio."))
    return {"text": text, "attachments": attachments or None}


def _joined(text: str, more: str) -> str:
    """Editors split a sentence around a mention, and other clients send one paragraph in each block."""
    return text + ("\n" if text[-1:].strip() and more[:1].strip() else "") + more


def _place(uri: str) -> str:
    if not uri.startswith("file:///"):
        return uri
    parts = urlsplit(uri)
    return unquote(parts.path) + (f"#{parts.fragment}" if parts.fragment else "")


def _attachment(name: str, data: str, media_type: str | None) -> Json:
    return {"name": name[-NAME_CHARACTERS:] or None, "data": data, "mediaType": media_type or None}


def diff_blocks(path: str, diff: str) -> list[Json]:
    """A unified diff as pairs of old and new text. A record holds no whole file, so each hunk is a pair."""
    if needs_file_names(diff):
        return [verbatim(diff, "diff")]
    _, *parts = _HUNK.split(diff)
    hunks = list(zip(parts[::2], parts[1::2], strict=True))
    if diff.startswith("--- /dev/null\n"):
        # Every hunk, since a file's name can hold what looks like one, and must not hide the real one.
        text = "".join(_side(body, "+") for _, body in hunks)
        return [{"type": "diff", "path": path, "oldText": None, "newText": text}]
    return [
        {
            "type": "diff",
            "path": path,
            "oldText": _side(body, "-"),
            "newText": _side(body, "+"),
            "_meta": {"yuuki": {"excerptAtLine": max(1, int(line))}},
        }
        for line, body in hunks
    ]


def first_line(diff: str) -> int:
    found = _HUNK.search(diff)
    return max(1, int(found[1])) if found else 1


def _side(hunk: str, mark: str) -> str:
    lines = re.findall(rf"(?m)^[ {mark}](.*)\n(\\ No newline)?", hunk)
    return "".join(line if unended else f"{line}\n" for line, unended in lines)
