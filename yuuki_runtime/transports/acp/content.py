"""Content blocks for the editor, which reads text as Markdown."""

import base64
import re

from yuuki_runtime.protocol.cuts import cuts_of
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.transports.acp.runtime import Client, Json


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


async def whole_text(client: Client, record: Json, field: str) -> str:
    """If the rest of a cut field is lost, the text says so."""
    cut, text = cuts_of(record).get(field), str(record.get(field) or "")
    if cut is None:
        return text
    try:
        if cut["artifactId"]:
            return await client.whole_field(record, field)
    except YuukiError:
        pass
    return f"{text}\n[Cut: the rest of these {cut['bytes']} bytes cannot be read.]\n"


async def image_block(client: Client, image: Json) -> Json:
    try:
        data = b"".join([base64.b64decode(page) async for page in client.pages(image["artifactId"], "base64")])
    except YuukiError as error:
        return text_block(f"[The image cannot be shown. {error.message}]")
    return {"type": "image", "mimeType": image["mediaType"], "data": base64.b64encode(data).decode()}
