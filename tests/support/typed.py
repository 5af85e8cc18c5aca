"""Checks JSON against an SDK's `TypedDict`s. Pydantic would pass unknown keys and leave an `Iterable` unread."""

import types
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


@cache
def _fields(kind):
    hints = get_type_hints(kind, include_extras=True)
    return hints, {name for name, hint in hints.items() if get_origin(hint) is Required}


def validation_error(value, kind, where="body"):
    """Where and how the value departs from the type, or None."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return None
    if origin in (Required, NotRequired, Annotated):
        return validation_error(value, arguments[0], where)
    if origin in (Union, types.UnionType):
        problems = [validation_error(value, option, where) for option in arguments]
        return max(problems, key=lambda problem: problem.partition(":")[0].count(".")) if all(problems) else None
    if origin is Literal:
        fits = any(value == option and type(value) is type(option) for option in arguments)
        return None if fits else f"{where}: {value!r} is none of {arguments}"
    if is_typeddict(kind) and isinstance(value, dict):
        hints, required = _fields(kind)
        if wrong := (value.keys() - hints.keys()) | (required - value.keys()):
            return f"{where}: {sorted(wrong)} unknown or missing in {kind.__name__}"
        members = ((item, hints[name], f"{where}.{name}") for name, item in value.items())
    elif origin is dict and isinstance(value, dict):
        members = ((item, arguments[1], f"{where}.{name}") for name, item in value.items())
    elif isinstance(origin, type) and origin is not dict and issubclass(origin, Iterable) and isinstance(value, list):
        members = ((item, arguments[0], f"{where}.{index}") for index, item in enumerate(value))
    else:
        fits = type(value) is kind or (kind is float and type(value) is int)
        return None if fits else f"{where}: {value!r:.80} is no {kind}"
    return next(filter(None, (validation_error(*member) for member in members)), None)
