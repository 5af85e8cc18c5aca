"""Fits a request to the limits that only some vendors have. The same request always gives the same result."""

import re
from dataclasses import replace

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import ToolSpec
from yuuki_runtime.providers.catalogue import Provider
from yuuki_runtime.providers.model import Request

_CLAUDE_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_NOVA_ROOT = ("type", "properties", "required")


def fitted(request: Request, provider: Provider, model: str) -> Request:
    tools = request.tools
    if "claude" in model.lower() or provider.wire == "anthropic":
        tools = [_for_claude(spec) for spec in tools]
    elif "amazon.nova" in model:
        tools = [_for_nova(spec) for spec in tools]
    return replace(request, tools=tools)


def _for_claude(spec: ToolSpec) -> ToolSpec:
    """Claude may write an argument such as `$filter` or `ids[]`, but its API refuses to have one declared."""
    properties, required = spec.parameters.get("properties", {}), spec.parameters.get("required", ())
    if not (odd := {name: value for name, value in properties.items() if not _CLAUDE_PROPERTY.fullmatch(name)}):
        return spec
    told = codec.encode({"properties": odd, "required": [name for name in required if name in odd]}).decode()
    schema = {key: value for key, value in spec.parameters.items() if key != "additionalProperties"}
    schema["properties"] = {name: value for name, value in properties.items() if name not in odd}
    schema["required"] = [name for name in required if name not in odd]
    return ToolSpec(spec.name, f"{spec.description}\nIt also takes these arguments, by these names: {told}.", schema)


def _for_nova(spec: ToolSpec) -> ToolSpec:
    """Nova ignores a tool whose schema has any other keyword at its root."""
    return ToolSpec(spec.name, spec.description, {key: x for key, x in spec.parameters.items() if key in _NOVA_ROOT})
