"""A request that is refused as a whole, answered with the protocol's `error` line and a status."""

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.events import Error

_STATUSES = {
    "bad_request": 400,
    "bad_cursor": 400,
    "unauthorized": 401,
    "bad_code": 401,
    "bad_host": 403,
    "bad_origin": 403,
    "not_found": 404,
    "too_slow": 408,
    "body_too_large": 413,
    "too_many": 429,
    "head_too_large": 431,
    "shutting_down": 503,
}


def status_of(error: YuukiError) -> int:
    return _STATUSES.get(error.code, 500)


def line_of(error: YuukiError) -> bytes:
    return codec.encode_line(Error(None, error.code, codec.well_formed(error.message)))
