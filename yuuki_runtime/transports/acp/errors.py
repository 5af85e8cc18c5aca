"""Yuuki's errors as JSON-RPC's. The message goes where editors show it, and our own code into `data`."""

from acp import RequestError

from yuuki_runtime.protocol.errors import YuukiError

INVALID_REQUEST, INVALID_PARAMS, INTERNAL = -32600, -32602, -32603
AUTH_REQUIRED, NOT_FOUND, QUOTA, OVERLOADED = -32000, -32002, -32003, -32004

_CODES = {
    **dict.fromkeys(("missing_key", "auth", "no_model"), AUTH_REQUIRED),
    **dict.fromkeys(
        ("invalid_command", "bad_attachment", "bad_cursor", "bad_prompt", "missing_workspace", "unknown_provider"),
        INVALID_PARAMS,
    ),
    **dict.fromkeys(("rate_limit", "too_many"), OVERLOADED),
    "line_too_long": INVALID_REQUEST,
    "not_found": NOT_FOUND,
    "quota": QUOTA,
}


def translated(error: YuukiError, session_id: object = None) -> RequestError:
    data = {"code": error.code} | ({"sessionId": session_id} if session_id else {})
    return RequestError(_CODES.get(error.code, INTERNAL), error.message, data)


def invalid(message: str) -> YuukiError:
    return YuukiError("invalid_command", message)
