"""From JSON values to the protocol's structs, also when a newer runtime says things that they do not list."""

from functools import cache
from typing import Any, TypeVar, cast, get_args

import msgspec
from msgspec import inspect

from yuuki_runtime.protocol.records import AnyRecord, Record

T = TypeVar("T")

_RECORD_TYPES: dict[str, type[Record]] = {kind.__struct_config__.tag: kind for kind in get_args(AnyRecord)}
_EMPTY = {inspect.StrType: str, inspect.ListType: list, inspect.DictType: dict}
_shape_of = cache(inspect.type_info)


def record_of(line: dict[str, Any]) -> Record:
    """One of an unknown type is a plain `Record`."""
    return typed(line, _RECORD_TYPES.get(line["type"], Record))


def typed(value: object, kind: type[T]) -> T:
    """An unknown word, such as a new status, stays as it came. A display of an unknown kind becomes None."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return cast(T, _unchecked(value, _shape_of(cast(type, kind))))


def _unchecked(value: object, shape: inspect.Type) -> object:
    match shape, value:
        case inspect.StructType(cls=struct, fields=fields), dict(given):
            stated = (field for field in fields if field.required or field.encode_name in given)
            return struct(**{field.name: _unchecked(given.get(field.encode_name), field.type) for field in stated})
        case inspect.UnionType(types=choices), dict(given):
            return next((_unchecked(given, choice) for choice in choices if _describes(choice, given)), None)
        case inspect.ListType(item_type=item_shape), list(items):
            return [_unchecked(item, item_shape) for item in items]
        case _, None if type(shape) in _EMPTY:
            return _EMPTY[type(shape)]()
    return value


def _describes(shape: inspect.Type, value: dict[str, Any]) -> bool:
    if isinstance(shape, inspect.StructType):
        return shape.tag_field is None or value.get(shape.tag_field) == shape.tag
    return isinstance(shape, inspect.DictType)
