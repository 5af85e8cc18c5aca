"""An editor's content blocks as the fields of `run.start`."""

import base64
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from acp.schema import (
    EmbeddedResourceContentBlock,
    ImageContentBlock,
    ResourceContentBlock,
    TextContentBlock,
    TextResourceContents,
)

from yuuki_runtime.transports.acp.errors import invalid
from yuuki_runtime.transports.acp.runtime import Json

NAME_CHARACTERS = 256


def prompt_of(blocks: Sequence[object]) -> Json:
    """A link is only named, so that whatever the model reads of it passes the policy."""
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
                raise invalid("A prompt may hold text, images and resources, but no audio.")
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
