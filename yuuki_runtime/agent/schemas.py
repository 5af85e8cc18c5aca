"""From the output schema that a host gives to a validator. A schema that cannot work is refused before any work."""

import re
from datetime import datetime
from graphlib import CycleError, TopologicalSorter
from typing import Any

from jsonschema import FormatChecker, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import Draft202012Validator, validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system.overtime import Overtime, cpu_limit

MAX_BYTES = 256 * 1024
# Every session waits meanwhile.
CPU_SECONDS = 2
_BYTES_PER_LIMIT = 256 * 1024
_ANNOTATIONS = {"$schema", "$id", "$comment", "title", "description"}
_TIME = r"([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)"
_LABEL = r"(?!-)[A-Za-z\d-]{1,63}(?<!-)"
# The library checks these only with further packages.
_SHAPES = {
    "date-time": rf"(?P<date>\d{{4}}-\d\d-\d\d)[Tt]{_TIME}",
    "time": _TIME,
    "duration": r"P(\d+W|(?=.)(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+S)?)?)",
    "hostname": rf"{_LABEL}(\.{_LABEL})*\.?",
    "uri": r"[A-Za-z][A-Za-z\d+.-]*:[\w.~:/?#\[\]@!$&'()*+,;=%-]*",
}


def unwrapped(schema: dict[str, Any]) -> dict[str, Any]:
    """Vendors' APIs wrap a schema in an object that, read as a schema itself, accepts anything."""
    for name in "json_schema", "schema":
        beside = schema.keys() - {name, "name", "description", "strict", "type"}
        if isinstance(schema.get(name), dict) and not beside and schema.get("type") in (None, "json_schema"):
            schema = schema[name]
    return schema


def misfit(validator: Validator, value: Any) -> str | None:
    """Where and how the value departs from the schema, if it does."""
    seconds = CPU_SECONDS * (1 + len(codec.encode(value)) // _BYTES_PER_LIMIT)
    try:
        with cpu_limit(seconds):
            error = best_match(validator.iter_errors(value))
    except Overtime:
        cause = "A `pattern` that backtracks, or references that multiply, are the usual cause."
        raise YuukiError("bad_schema", f"Checking a value against the schema took over {seconds} s. {cause}") from None
    except (Unresolvable, RecursionError) as broken:
        raise YuukiError("bad_schema", f"The schema has a reference that leads nowhere: {broken}") from None
    return f"At {error.json_path}: {error.message[-500:]}" if error else None


def validator_of(schema: dict[str, Any]) -> Validator:
    if len(codec.encode(schema)) > MAX_BYTES:
        raise _wrong(f"is larger than {MAX_BYTES // 1024} KiB.")
    named = isinstance(schema.get("$schema", ""), str)
    kind: Any = validator_for(schema, Draft202012Validator) if named else Draft202012Validator
    _check(kind, schema, "")
    if (unknown := schema.keys() - _ANNOTATIONS) and not unknown & kind.VALIDATORS.keys():
        raise _wrong(
            'has no keyword such as "type" or "properties", so anything would fit it. Give a JSON Schema itself.'
        )
    _check_references(kind, schema)
    # With a registry of its own, the library fetches no `$ref` from the network.
    validator: Validator = kind(schema, registry=Registry(), format_checker=_formats())
    return validator


def _wrong(how: str) -> YuukiError:
    return YuukiError("bad_schema", f"The output schema {how}")


def _check(kind: Any, schema: Any, within: str) -> None:
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise _wrong(f"is wrong at {error.json_path}{within}: {error.message[:300]}") from None


def _check_references(kind: Any, schema: dict[str, Any]) -> None:
    draft = specification_with(kind.ID_OF(kind.META_SCHEMA), DRAFT202012)
    root = draft.create_resource(schema)
    waiting = [(root, Registry().resolver_with_root(root))]
    # For each schema, the others that apply to the same value. A circle among those never ends.
    alongside: dict[int, list[int]] = {}
    checked: set[int] = set()
    while waiting:
        resource, resolver = waiting.pop()
        if not isinstance(node := resource.contents, dict) or id(node) in alongside:
            continue
        lists = (node[name] for name in ("allOf", "anyOf", "oneOf") if isinstance(node.get(name), list))
        others = alongside[id(node)] = [id(part) for parts in lists for part in parts]
        others += [id(node[name]) for name in ("not", "if", "then", "else") if name in node]
        waiting += [(part, resolver.in_subresource(part)) for part in resource.subresources()]
        for reference in (node[name] for name in ("$ref", "$dynamicRef") if name in node):
            try:
                target = resolver.lookup(reference)
            # A pointer that runs into a list or a plain value raises what indexing does.
            except (Unresolvable, ValueError, TypeError, AttributeError):
                remedy = "It must point into the schema itself; nothing is fetched."
                raise _wrong(f"has a reference that leads nowhere: {reference!r:.300}. {remedy}") from None
            if id(target.contents) not in checked:
                checked.add(id(target.contents))
                _check(kind, target.contents, f" of {reference!r:.300}")
            others.append(id(target.contents))
            waiting.append((draft.create_resource(target.contents), target.resolver))
    try:
        TopologicalSorter(alongside).prepare()
    except CycleError:
        raise _wrong("has references that only lead to each other.") from None


def _formats() -> FormatChecker:
    checker = FormatChecker()
    for name, shape in _SHAPES.items():

        def fits(value: object, shape: str = shape) -> bool:
            if not isinstance(value, str):
                return True
            found = re.fullmatch(shape, value, re.ASCII)
            return bool(found and ("date" not in found.groupdict() or datetime.fromisoformat(found["date"])))

        checker.checks(name, raises=ValueError)(fits)
    return checker
