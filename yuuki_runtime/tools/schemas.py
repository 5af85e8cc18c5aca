"""A tool's schema in a form that every provider takes, since one that it dislikes costs the whole request.

There is one form for all, because a gateway may pass a request on to any vendor. It accepts all that the original
accepts. What it cannot express is told to the model in a description, and calls are checked against the original.
"""

from collections.abc import Callable
from typing import Any

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import ToolSpec

Schema = dict[str, Any]
# From a `$ref` to the schema that it means.
Lookup = Callable[[str], Any]

# References can multiply a small schema without end.
MAX_INLINED_BYTES = 256 * 1024
_MAX_INLINED_DEPTH = 24

_HOLD_NAMED = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_HOLD_SCHEMAS = {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "allOf", "anyOf", "oneOf"}
_HOLD_SCHEMAS |= {"additionalProperties", "unevaluatedProperties", "propertyNames", "not", "if", "then", "else"}
_LISTS = {"required", "prefixItems", "allOf", "anyOf", "oneOf"}
_SENT = {"type", "title", "description", "default", "enum", "const", "format", "required", "properties"}
_SENT |= {"additionalProperties", "items", "anyOf", "minItems", "maxItems", "minLength", "maxLength"}
_SENT |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
_TOLD = (_HOLD_NAMED | _HOLD_SCHEMAS) - _SENT
_TOLD |= {"pattern", "multipleOf", "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties"}
_TOLD |= {"dependentRequired", "examples", "deprecated", "nullable", "contentEncoding", "contentMediaType"}


def portable_spec(name: str, description: str, schema: Schema, lookup: Lookup) -> ToolSpec:
    root = _without_choices(_Inliner(lookup).inlined(schema, (id(schema),)))
    told: Schema = {key: root.pop(key) for key in ("enum", "const") if key in root}
    root = _simplified(_noted(root, _rule(told)) | {"type": "object"})
    root.setdefault("properties", {})
    # Not every provider shows the model a description at the root.
    return ToolSpec(name, f"{description}\n{root.pop('description', '')}".strip(), root)


class _Inliner:
    """GLM turns arguments behind a `$ref` into strings, and Gemini refuses most that lead in a circle."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._room = MAX_INLINED_BYTES

    def inlined(self, schema: Any, within: tuple[int, ...], depth: int = 0) -> Any:
        if isinstance(schema, list):
            return [self.inlined(item, within, depth) for item in schema]
        if not isinstance(schema, dict):
            return schema
        result: Schema = {}
        for key, value in schema.items():
            # A draft that lacks one of these keywords lets it hold anything.
            if key in _LISTS and not isinstance(value, list):
                continue
            if key in _HOLD_NAMED and isinstance(value, dict):
                result[key] = {name: self.inlined(item, within, depth + 1) for name, item in value.items()}
            elif key in _HOLD_SCHEMAS:
                result[key] = self.inlined(value, within, depth + 1)
            elif key in _SENT or key in _TOLD:
                result[key] = value
        if "$ref" in schema:
            return _merged(self._target(schema["$ref"], within, depth), result)
        return result

    def _target(self, reference: str, within: tuple[int, ...], depth: int) -> Schema:
        if not isinstance(target := self._lookup(reference), dict):
            return {}
        only_type = {"type": target["type"]} if "type" in target else {}
        if id(target) in within:
            names = ", ".join(target.get("properties", ()))
            return _noted(only_type, f"It has the same form as the enclosing value{names and f' that has {names}'}.")
        if self._room < 0 or depth > _MAX_INLINED_DEPTH:
            return only_type
        self._room -= len(codec.encode(target))
        return dict(self.inlined(target, (*within, id(target)), depth + 1))


def _merged(first: Schema, second: Schema) -> Schema:
    """For a value that must fit both. Where they differ over a plain keyword, the second one's is shown."""
    merged = first | second
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        shared = {name: _merged(_as_dict(ours[name]), _as_dict(theirs[name])) for name in ours if name in theirs}
        merged["properties"] = ours | theirs | shared
    for key in "required", "allOf":
        if key in first and key in second:
            merged[key] = _distinct([*first[key], *second[key]])
    clashing = (key for key in (*_TOLD, "anyOf") if key != "allOf" and key in first and first[key] != merged[key])
    return _noted(merged, _rule({key: first[key] for key in sorted(clashing)}))


def _joined(schema: Any) -> Schema:
    """A copy with the parts of its `allOf` merged into it."""
    joined = dict(_as_dict(schema))
    for part in joined.pop("allOf", ()):
        joined = _merged(_joined(part), joined)
    return joined


def _without_choices(root: Any) -> Schema:
    """Anthropic and OpenAI refuse a choice at the root, so the root gets the properties of all its branches."""
    schema = _joined(root)
    for key, how_many in ("anyOf", "at least one"), ("oneOf", "exactly one"):
        if not (branches := [_without_choices(branch) for branch in schema.pop(key, ())]):
            continue
        own = schema.get("properties", {})
        variants: dict[str, list[Any]] = {}
        for branch in branches:
            for name, value in branch.get("properties", {}).items():
                variants.setdefault(name, []).append(value)
        added = {name: _any_of(values) for name, values in variants.items() if not own.get(name)}
        schema["properties"] = own | added
        always = [x for x in branches[0].get("required", ()) if all(x in b.get("required", ()) for b in branches)]
        if always:
            schema["required"] = _distinct([*schema.get("required", ()), *always])
        outlines = [_outline(branch, schema["properties"]) for branch in branches]
        schema = _noted(schema, f"The arguments must fit {how_many} of these schemas: {_json(outlines)}.")
    return schema


def _outline(branch: Schema, shown: Schema) -> Schema:
    """Without what the root's properties already say."""
    outline = {key: value for key, value in branch.items() if key != "type"}
    if "properties" in branch:
        outline["properties"] = {name: {} if x == shown[name] else x for name, x in branch["properties"].items()}
    return outline


def _simplified(schema: Any) -> Schema:
    schema = _joined(schema)
    if "oneOf" in schema and "anyOf" not in schema:
        schema["anyOf"] = schema.pop("oneOf")
    # Vendors compile patterns with engines that disagree on classes, escapes and look-arounds.
    if "pattern" in schema:
        pattern = schema.pop("pattern")
        schema = _noted(schema, f"It must match this regular expression: {pattern}")
    places = schema.pop("items") if isinstance(schema.get("items"), list) else schema.get("prefixItems")
    if places:
        rest = schema.pop("additionalItems", schema.pop("items", schema.get("maxItems") != len(places)))
        schema |= {"prefixItems": places, "items": _any_of(places if rest is False else [*places, rest])}
    # Draft 4 has flags where later drafts have numbers.
    for flag, bound in ("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum"):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
            schema[flag] = schema.pop(bound)
    told = {key: value for key, value in schema.items() if key not in _SENT}
    if "patternProperties" in told and "additionalProperties" in schema:
        told["additionalProperties"] = schema.pop("additionalProperties")
    return _noted(_with_simple_parts({key: value for key, value in schema.items() if key not in told}), _rule(told))


def _with_simple_parts(schema: Schema) -> Schema:
    # Gemini refuses to require a property that is not declared, and OpenAI an array without `items`.
    if "properties" in schema or schema.get("required"):
        declared = schema.get("properties", {})
        declared = declared | {name: {} for name in schema.get("required", ()) if declared.get(name, False) is False}
        schema["properties"] = {name: _simplified(value) for name, value in declared.items() if value is not False}
    if "items" in schema or "array" in schema.get("type", ()):
        schema["items"] = _simplified(schema.get("items"))
    if isinstance(schema.get("additionalProperties"), dict):
        schema["additionalProperties"] = _simplified(schema["additionalProperties"])
    if "anyOf" in schema:
        schema["anyOf"] = [_simplified(branch) for branch in schema["anyOf"]]
    return schema


def _any_of(schemas: list[Any]) -> Schema:
    choices = _distinct([_as_dict(schema) for schema in schemas if schema is not False])
    if not choices or {} in choices:
        return {}
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _as_dict(schema: Any) -> Schema:
    """`true` and `false` are schemas too."""
    return schema if isinstance(schema, dict) else {}


def _distinct(values: list[Any]) -> list[Any]:
    return list({codec.encode(value): value for value in values}.values())


def _rule(keywords: Schema) -> str:
    return f"This JSON Schema applies too: {_json(keywords)}." if keywords else ""


def _noted(schema: Schema, note: str) -> Schema:
    return schema | {"description": f"{schema.get('description', '')}\n{note}".lstrip()} if note else schema


def _json(value: Any) -> str:
    return codec.encode(value).decode()
