"""A server's tools and resources as tools of a run, and what they return as text and images."""

import base64
import binascii
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NoReturn

from anyio import to_thread
from mcp import Client, MCPError, types
from msgspec import Meta
from msgspec.structs import replace

from yuuki_runtime.config.settings import McpSettings
from yuuki_runtime.extensions.mcp.catalogue import Catalogue, ListedTool, is_cut, listed_tool, pages
from yuuki_runtime.extensions.mcp.config import public_name
from yuuki_runtime.extensions.mcp.elicitation import Caller
from yuuki_runtime.extensions.mcp.server import Server
from yuuki_runtime.language import N_
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import Image, ToolSpec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.needs import CallOut, Need
from yuuki_runtime.tools.base import (
    FORWARDER,
    Action,
    AnyTool,
    Arguments,
    Emit,
    Forwarded,
    ToolContext,
    ToolError,
    ToolResult,
    needs_nothing,
    tool,
)
from yuuki_runtime.tools.validation import validation_error

Json = dict[str, Any]
# Gives the content, and whether it tells of a failure.
Send = Callable[[Json, Emit, Caller, Client], Awaitable[tuple[list[Any], bool]]]

_URI = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}
_LIST = listed_tool("list_resources", "List this server's resources and their URIs.", {"type": "object"})
_READ = listed_tool("read_resource", "Read one of this server's resources.", _URI)

MAX_IMAGES = 8

MAX_SCHEMA_BYTES = 100_000
MATCHES = 5
OTHER_NAMES = 200


@dataclass(frozen=True, slots=True)
class McpTool:
    spec: ToolSpec
    listed: ListedTool
    own_name: str
    server: Server
    send: Send
    new_caller: Callable[[], Caller]
    # A server's word that a tool only reads is no reason to believe it.
    concurrent = False

    def parse(self, arguments: Json) -> Json:
        validator = self.listed.validator
        # What cannot be checked here is left to the server.
        with suppress(YuukiError, re.error):
            if problem := validation_error(validator, arguments):
                raise ToolError(f"Bad arguments for {self.spec.name}. {problem}")
        return arguments

    def need(self, arguments: Json, ctx: ToolContext) -> Need:
        own_name = "" if self.own_name == self.spec.name else self.own_name
        return CallOut(
            N_("the MCP server {name}").format(name=self.server.name), codec.encode(arguments).decode(), own_name
        )

    async def prepare(self, arguments: Json, ctx: ToolContext) -> Action:
        return Action(partial(self._perform, arguments, ctx.emit))

    async def _perform(self, arguments: Json, emit: Emit) -> ToolResult:
        caller = self.new_caller()
        blocks, failed = await self.server.request(caller, partial(self.send, arguments, emit, caller))
        if all(getattr(block, "type", None) == "text" for block in blocks):
            return result_of(blocks, failed)
        return await to_thread.run_sync(result_of, blocks, failed)


def tools_of(server: Server, catalogue: Catalogue, new_caller: Callable[[], Caller]) -> list[McpTool]:
    by_name: dict[str, tuple[ListedTool, Send]] = {
        x.spec.name: (x, partial(_call, x.spec.name)) for x in catalogue.tools
    }
    if catalogue.has_resources:
        by_name.setdefault(_LIST.spec.name, (_LIST, _list))
        by_name.setdefault(_READ.spec.name, (_READ, _read))
    return [
        McpTool(
            replace(tool.spec, name=public_name(server.name, name)),
            tool,
            codec.well_formed(f"mcp__{server.name}__{name}"),
            server,
            send,
            new_caller,
        )
        for name, (tool, send) in by_name.items()
    ]


async def _call(name: str, arguments: Json, emit: Emit, caller: Caller, client: Client) -> tuple[list[Any], bool]:
    under_way = True

    async def advanced(progress: float, total: float | None, message: str | None) -> None:
        if under_way:
            caller.reset_timeout()
            emit(f"[{progress:g}{f'/{total:g}' if total else ''}] {(message or '')[:500]}".rstrip() + "\n")

    try:
        result = await client.call_tool(name, arguments, progress_callback=advanced)
    finally:
        under_way = False
    blocks: list[Any] = list(result.content)
    if result.structured_content is not None and not any(block.type == "text" for block in blocks):
        blocks.append(codec.encode(result.structured_content).decode())
    return blocks, bool(result.is_error)


async def _list(arguments: Json, emit: Emit, caller: Caller, client: Client) -> tuple[list[Any], bool]:
    resources = await pages(client.list_resources)
    found = [(str(x.uri), x.description or x.name) for page in resources for x in page.resources]
    has_more = is_cut(resources)
    # Many servers have no templates, and say so with an error.
    with suppress(MCPError):
        listed = await pages(client.list_resource_templates)
        found += [(x.uri_template, x.description or x.name) for page in listed for x in page.resource_templates]
        has_more |= is_cut(listed)
    more = ["[The server has more, which are left out.]"] if has_more else []
    return [*(f"{uri}: {about}" for uri, about in found), *more], False


async def _read(arguments: Json, emit: Emit, caller: Caller, client: Client) -> tuple[list[Any], bool]:
    return list((await client.read_resource(str(arguments["uri"]))).contents), False


def result_of(blocks: Iterable[Any], failed: bool = False) -> ToolResult:
    """It blocks if there is an image."""
    images: list[Image] = []
    text = "\n".join(_text(block, images) for block in blocks)
    display = images[0].display() if images else None
    return ToolResult(text or "(no content)", display, failed, tuple(images))


def _text(block: Any, images: list[Image]) -> str:
    match block:
        case str():
            return block
        case types.TextContent() | types.TextResourceContents():
            return block.text
        case types.EmbeddedResource():
            return f"[Resource {block.resource.uri}]\n{_text(block.resource, images)}"
        case types.ResourceLink():
            return f"[Resource {block.uri}: {block.description or block.name}]"
        case types.ImageContent():
            return _image(block.data, images)
        case types.BlobResourceContents() if (block.mime_type or "").startswith("image/"):
            return _image(block.blob, images)
        case types.BlobResourceContents() if (block.mime_type or "").startswith("text/"):
            return _decoded(block.blob).decode(errors="replace")
    return f"[Left out: data of the type {getattr(block, 'mime_type', None) or 'unknown'}.]"


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except (binascii.Error, ValueError):
        return b""


def _image(data: str, images: list[Image]) -> str:
    from yuuki_runtime.tools.pictures import checked_image

    if len(images) == MAX_IMAGES:
        return f"[An image is left out: a result holds at most {MAX_IMAGES}.]"
    try:
        images.append(image := checked_image(_decoded(data)))
    except ToolError as error:
        return f"[An image is left out. {error}]"
    return f"[An image of {image.width} by {image.height} pixels.]"


class SearchArgs(Arguments, frozen=True):
    query: Annotated[str, Meta(description="Keywords, or exact tool names. A server's name lists its tools.")]


def are_too_many(tools: Sequence[McpTool], settings: McpSettings) -> bool:
    return len(tools) > settings.max_tools or len(codec.encode([x.spec for x in tools])) > MAX_SCHEMA_BYTES


def search_and_call(tools: Sequence[McpTool]) -> list[AnyTool]:
    """Two tools in the place of too many. Schemas then arrive as results, so the request prefix never changes."""

    @tool(needs_nothing, concurrent=True)
    async def mcp_search(args: SearchArgs, ctx: ToolContext) -> ToolResult:
        """Find the tools of MCP servers, with their input schemas. Use one with mcp_call."""
        return ToolResult(_search([x.spec for x in tools], args.query))

    counts = ", ".join(f"{name} ({n} tools)" for name, n in Counter(x.server.name for x in tools).items())
    fields = {"name": {"type": "string"}, "arguments": {"type": "object", "description": "As its schema asks."}}
    schema = {"type": "object", "properties": fields, "required": ["name", "arguments"]}
    spec = ToolSpec(FORWARDER, f"Call a tool that mcp_search has shown. The servers are: {counts}.", schema)
    return [mcp_search, _Call(spec, {x.spec.name: x for x in tools})]


def _search(specs: list[ToolSpec], query: str) -> str:
    words = set(re.findall(r"[\w-]+", query.lower()))

    def score(spec: ToolSpec) -> int:
        name, description = spec.name.lower(), spec.description.lower()
        return sum(100 * (word == name) + 3 * (word in name) + (word in description) for word in words)

    if not (ranked := sorted(filter(score, specs), key=score, reverse=True)):
        return "No tool matches. Try other words, or a server's name."
    lines = [codec.encode(spec).decode() for spec in ranked[:MATCHES]]
    if others := [spec.name for spec in ranked[MATCHES:]]:
        lines.append(f"{len(others)} more match. Search for a name to see its schema: {' '.join(others[:OTHER_NAMES])}")
    return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class _Call:
    spec: ToolSpec
    tools: dict[str, McpTool]
    concurrent = False

    def parse(self, arguments: dict[str, Any]) -> Forwarded:
        name, given = str(arguments.get("name")), arguments.get("arguments") or {}
        if name not in self.tools:
            raise ToolError(f"There is no MCP tool named {name!r}. Find its name with mcp_search.")
        if not isinstance(given, dict):
            raise ToolError("Bad arguments: `arguments` must be an object, not text.")
        return Forwarded(self.tools[name], given)

    def need(self, args: Forwarded, ctx: ToolContext) -> NoReturn:
        raise AssertionError("a forwarded call is judged as the tool that it names")

    prepare = need
