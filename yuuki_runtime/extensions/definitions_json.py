"""JSON as people write it in the files that define servers, hooks and plugins."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from yuuki_runtime.config.loading import MAX_FILE_BYTES
from yuuki_runtime.config.punctuation import stray_character
from yuuki_runtime.config.reading import NOT_UTF8, UnusableError, current_version, read_bytes
from yuuki_runtime.protocol import codec

# Strings are matched too, so that what is inside them is passed over.
_STRING = r'"(?:\\.|[^"\\])*+"?'
_COMMENT = re.compile(rf"(?s){_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*")
_TRAILING_COMMA = re.compile(rf"(?s){_STRING}|(,)(?=\s*[\]}}])")


def read_object(path: str) -> dict[str, Any]:
    """Empty if there is no such file. Comments and trailing commas are allowed, as in editors' settings."""
    # The sandbox keeps an empty stand-in at a guarded name while a command runs.
    with suppress(OSError):
        if not os.listdir(path):
            return {}
    if current_version(path, MAX_FILE_BYTES) is None:
        return {}
    try:
        return _parsed(read_bytes(path))
    except UnicodeError:
        raise UnusableError(NOT_UTF8) from None
    except json.JSONDecodeError as error:
        cause = stray_character(error.doc, error.lineno, error.colno) or error.msg
        raise UnusableError(f"is not valid JSON, at line {error.lineno}, column {error.colno}: {cause}") from None
    except RecursionError:
        raise UnusableError("is nested too deeply") from None
    except ValueError:
        raise UnusableError("holds a number that is too long") from None


def respelled(table: Any, names: Iterable[str]) -> Any:
    """With `mcpServers` for `mcp_servers` or `MCPServers`. Unknown keys are ignored, so these would be lost unseen."""
    if not isinstance(table, dict):
        return table
    absent = {_bare(name): name for name in names if name not in table}
    return {absent.pop(_bare(key), key): value for key, value in table.items()}


def _bare(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


def _parsed(data: bytes) -> dict[str, Any]:
    # As `json.loads` decodes bytes.
    text = data.decode(json.detect_encoding(data))
    for pattern in _COMMENT, _TRAILING_COMMA:
        # Blanked, so that an error's line and column stay true.
        text = pattern.sub(lambda found: re.sub(".", " ", found[1]) if found[1] else found[0], text)
    whole = json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}
    if not isinstance(whole, dict):
        raise UnusableError("must hold a JSON object")
    if not codec.is_shallow(whole):
        raise RecursionError
    # An escape may have spelled half a character.
    json.dumps(whole, ensure_ascii=False).encode()
    return whole


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A second `PreToolUse` would replace the first one's guards. Keys like "//" are only comments."""
    table = dict(pairs)
    for key, value in pairs:
        if key[:1].isalnum() and table[key] is not value and table[key] != value:
            raise UnusableError(f"has the key {key[:80]!r} twice in one object. Merge the two")
    return table
