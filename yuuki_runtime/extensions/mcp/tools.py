"""A server's tools and resources, as tools of a run."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from anyio import to_thread
from mcp import Client, MCPError
from msgspec.structs import replace

from yuuki_runtime.extensions.mcp.caller import Caller
from yuuki_runtime.extensions.mcp.catalogue import Catalogue, ListedTool, listed_tool, pages
from yuuki_runtime.extensions.mcp.content import result_of
from yuuki_runtime.extensions.mcp.naming import public_name
from yuuki_runtime.extensions.mcp.server import Server
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import ToolSpec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.needs import CallOut, Need
from yuuki_runtime.tools.base import Action, Emit, ToolContext, ToolError, ToolResult
from yuuki_runtime.tools.validation import misfit

Json = dict[str, Any]
# Gives the content, and whether it tells of a failure.
Send = Callable[[Json, Emit, Caller, Client], Awaitable[tuple[list[Any], bool]]]

_URI = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}
_LIST = listed_tool("list_resources", "List this server's resources and their URIs.", {"type": "object"})
_READ = listed_tool("read_resource", "Read one of this server's resources.", _URI)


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
            if problem := misfit(validator, arguments):
                raise ToolError(f"Bad arguments for {self.spec.name}. {problem}")
        return arguments

    def need(self, arguments: Json, ctx: ToolContext) -> Need:
        own_name = "" if self.own_name == self.spec.name else self.own_name
        return CallOut(f"the MCP server {self.server.name}", codec.encode(arguments).decode(), own_name)

    async def prepare(self, arguments: Json, ctx: ToolContext) -> Action:
        return Action(partial(self._perform, arguments, ctx.emit))

    async def _perform(self, arguments: Json, emit: Emit) -> ToolResult:
        caller = self.new_caller()
        blocks, failed = await self.server.request(caller, partial(self.send, arguments, emit, caller))
        if all(getattr(block, "type", None) == "text" for block in blocks):
            return result_of(blocks, failed)
        return await to_thread.run_sync(result_of, blocks, failed)


def tools_of(server: Server, catalogue: Catalogue, new_caller: Callable[[], Caller]) -> list[McpTool]:
    stated: dict[str, tuple[ListedTool, Send]] = {
        x.spec.name: (x, partial(_call, x.spec.name)) for x in catalogue.tools
    }
    if catalogue.has_resources:
        stated.setdefault(_LIST.spec.name, (_LIST, _list))
        stated.setdefault(_READ.spec.name, (_READ, _read))
    return [
        McpTool(
            replace(tool.spec, name=public_name(server.name, name)),
            tool,
            codec.well_formed(f"mcp__{server.name}__{name}"),
            server,
            send,
            new_caller,
        )
        for name, (tool, send) in stated.items()
    ]


async def _call(name: str, arguments: Json, emit: Emit, caller: Caller, client: Client) -> tuple[list[Any], bool]:
    under_way = True

    async def advanced(progress: float, total: float | None, message: str | None) -> None:
        if under_way:
            caller.rewind_clock()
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
    found = [
        (str(x.uri), x.description or x.name) for page in await pages(client.list_resources) for x in page.resources
    ]
    # Many servers have no templates, and say so with an error.
    with suppress(MCPError):
        listed = await pages(client.list_resource_templates)
        found += [(x.uri_template, x.description or x.name) for page in listed for x in page.resource_templates]
    return [f"{uri}: {about}" for uri, about in found], False


async def _read(arguments: Json, emit: Emit, caller: Caller, client: Client) -> tuple[list[Any], bool]:
    return list((await client.read_resource(str(arguments["uri"]))).contents), False
