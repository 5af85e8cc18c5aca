"""What a server offers, in an order that does not depend on the server."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from jsonschema.protocols import Validator
from mcp import Client, MCPError, types
from pydantic import ValidationError

from yuuki_runtime.language import N_
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import ToolSpec
from yuuki_runtime.tools.schemas import portable_spec
from yuuki_runtime.tools.validation import UnusableSchemaError, check_server_schema, lookup_in, server_validator_of

MAX_PAGES = 100
MAX_WARNINGS = 20
MAX_INSTRUCTIONS = 4000
MAX_DESCRIPTION = 4000
# For a list with no lifetime of its own. To fetch it for every prompt would slow each one down.
FRESH_SECONDS = 300
_WARNINGS = "yuuki/warnings"
_CUT = "\n[The rest is left out.]"

Page = TypeVar("Page", bound=types.PaginatedResult)


class _BadToolError(Exception):
    pass


@dataclass(frozen=True)
class ListedTool:
    """`spec` has the server's own name for it. `schema` is the server's whole input schema, as JSON."""

    spec: ToolSpec
    schema: bytes

    @cached_property
    def validator(self) -> Validator:
        return server_validator_of(codec.decode_object(self.schema.decode()))

    def __reduce__(self) -> tuple[type, tuple[ToolSpec, bytes]]:
        """A stopped server's tools are packed away without their validators."""
        return ListedTool, (self.spec, self.schema)


@dataclass(frozen=True, slots=True)
class Catalogue:
    protocol: str | None = None
    instructions: str = ""
    tools: list[ListedTool] = field(default_factory=list)
    prompts: list[types.Prompt] = field(default_factory=list)
    has_resources: bool = False
    warnings: list[str] = field(default_factory=list)
    fresh_seconds: float = FRESH_SECONDS


async def pages(fetch: Callable[..., Awaitable[Page]]) -> list[Page]:
    found, asked = [await fetch()], set()
    # An empty cursor is a cursor like any other.
    while (cursor := found[-1].next_cursor) is not None and cursor not in asked and len(found) < MAX_PAGES:
        asked.add(cursor)
        try:
            page = await fetch(cursor=cursor)
        except MCPError:
            # Some servers mean it as the end, though, and then refuse it or start over.
            if cursor:
                raise
            break
        if page == found[0]:
            break
        found.append(page)
    return found


def is_cut(found: Sequence[types.PaginatedResult]) -> bool:
    return len(found) == MAX_PAGES and found[-1].next_cursor is not None


async def drop_bad_tools(message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """Middleware, because the SDK would refuse a whole list over one bad tool."""
    result = await send(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    tools, warnings = [], []
    for tool in result["tools"]:
        try:
            tools.append(_checked(tool))
        except _BadToolError as error:
            name = tool.get("name") if isinstance(tool, dict) else None
            warnings.append(
                N_("offers the tool {name!r:.200}, which is left out: {error}").format(name=name, error=error)
            )
    return {**result, "tools": tools, "_meta": {_WARNINGS: warnings}}


def _checked(tool: Any) -> dict[str, Any]:
    if not isinstance(tool, dict) or not isinstance(tool.get("name"), str) or not tool["name"]:
        raise _BadToolError(N_("it has no name."))
    schema = tool.get("inputSchema", {})
    if not isinstance(schema, dict) or "object" not in str(schema.get("type", "object")):
        raise _BadToolError(N_("its input schema does not describe an object."))
    if not codec.is_shallow(schema):
        raise _BadToolError(N_("its input schema is nested too deeply."))
    try:
        check_server_schema(schema)
    except UnusableSchemaError as error:
        raise _BadToolError(N_("its input schema {error}").format(error=error)) from None
    # The SDK takes only objects as properties.
    properties: dict[str, Any]
    properties = {name: {} if x is True else x for name, x in schema.get("properties", {}).items() if x is not False}
    description = codec.well_formed(_within(str(tool.get("description") or tool.get("title") or ""), MAX_DESCRIPTION))
    schema = {**schema, "type": "object", "properties": properties}
    return {"name": tool["name"], "description": description, "inputSchema": schema}


def _within(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - len(_CUT)] + _CUT


def listed_tool(name: str, description: str, schema: dict[str, Any]) -> ListedTool:
    return ListedTool(portable_spec(name, description, schema, lookup_in(schema)), codec.encode(schema))


async def read_catalogue(client: Client) -> Catalogue:
    able = client.server_capabilities
    listed: list[types.ListToolsResult] = []
    try:
        listed = await pages(client.list_tools)
    except MCPError:
        # Some servers have tools without saying so.
        if able.tools:
            raise
    tools = {tool.name: tool for page in listed for tool in page.tools}
    instructions, warnings = (client.instructions or "").strip(), list[str]()
    try:
        prompt_pages = await pages(client.list_prompts) if able.prompts else []
    except (MCPError, ValidationError):
        prompt_pages = []
        warnings.append(N_("did not list its prompts, so they are left out."))
    prompts = {prompt.name: prompt for page in prompt_pages for prompt in page.prompts}
    if is_cut(listed) or is_cut(prompt_pages):
        warnings.append(N_("has a list of more than {count} pages. The rest is left out.").format(count=MAX_PAGES))
    if len(instructions) > MAX_INSTRUCTIONS or any((x.description or "").endswith(_CUT) for x in tools.values()):
        cut = N_(
            "has instructions or a tool's description of more than {count:,} characters. The model gets the start."
        )
        warnings.append(cut.format(count=MAX_DESCRIPTION))
    warnings += (warning for page in listed for warning in (page.meta or {}).get(_WARNINGS, ()))
    return Catalogue(
        client.protocol_version,
        _within(instructions, MAX_INSTRUCTIONS),
        [listed_tool(name, tools[name].description or "", tools[name].input_schema) for name in sorted(tools)],
        [prompts[name] for name in sorted(prompts)],
        able.resources is not None,
        warnings[:MAX_WARNINGS],
        min((page.ttl_ms / 1000 for page in listed if page.ttl_ms > 0), default=FRESH_SECONDS),
    )
