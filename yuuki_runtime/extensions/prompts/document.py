"""A Markdown file that may begin with YAML front matter."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from yuuki_runtime.config.reading import UnusableError, current_version, read_bytes, text_of
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.limits import KIB

MAX_FILE_BYTES = 256 * KIB
MAX_FRONT_CHARACTERS = 16 * KIB
MAX_FIELD_CHARACTERS = 1024
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


class Document(NamedTuple):
    """Each field is one line of text. Keys are in lower case, with hyphens."""

    fields: dict[str, str]
    body: str

    def flag(self, key: str, default: bool) -> bool:
        if (value := self.fields.get(key, "").lower()) and value not in _FLAGS:
            raise UnusableError(f"needs true or false for `{key}`, not {value[:40]!r}")
        return _FLAGS.get(value, default)


def read_document(path: str) -> Document:
    return _read(path, current_version(path, MAX_FILE_BYTES))


@lru_cache(maxsize=512)
def _read(path: str, version: object) -> Document:
    text = text_of(read_bytes(path))
    if not (opening := re.match(r"\s*---+[^\S\n]*\n", text)):
        return Document({}, text.strip())
    if not (closing := re.compile(r"(?m)^(?:---+|\.\.\.)[^\S\n]*$").search(text, opening.end())):
        raise UnusableError("has no `---` line to end its front matter")
    front = text[opening.end() : closing.start()]
    if len(front) > MAX_FRONT_CHARACTERS:
        raise UnusableError("has more than 16 KiB of front matter")
    stated = _mapping(front) or _entry_by_entry(front, first_line=opening[0].count("\n") + 1)
    fields = {key.lower().replace("_", "-"): _line(value) for key, value in stated.items()}
    return Document(fields, text[closing.end() :].strip())


def _mapping(text: str) -> dict[str, object] | None:
    import yaml

    # This loader makes only strings, lists and dicts, so `name: 2048` and `name: no` stay names.
    with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
        # YAML reads past a full-width colon, and takes all up to the next plain one for the key.
        if isinstance(value := yaml.load(text, yaml.BaseLoader), dict) and not any("：" in key for key in value):
            return value
    return None


def _entry_by_entry(front: str, first_line: int) -> dict[str, object]:
    """Other agents accept `description: Use when: asked` and `argument-hint: [a] [b]`, which are not YAML."""
    stated: dict[str, object] = {}
    for entry in re.finditer(r"(?m)^[^\S\n]*[^\s#].*(?:\n(?:[ \t-].*|$))*", front):
        if parsed := _mapping(entry[0]):
            stated |= parsed
        elif plain := re.fullmatch(r"(?s)([\w-]+)\s*[:：]\s*(?:[>|][+-]?\s*\n)?(.*)", entry[0]):
            stated[plain[1]] = plain[2]
        else:
            line = first_line + front.count("\n", 0, entry.start())
            raise UnusableError(f"has no `key: value` on line {line}, in its front matter")
    return stated


def _line(value: object) -> str:
    if isinstance(value, list):
        # As in `argument-hint: [message]`, where no list is meant.
        value = f"[{', '.join(item for item in value[:20] if isinstance(item, str))}]"
    line = " ".join(value.split()) if isinstance(value, str) else ""
    # A word processor or an input method curls the quotes around a value.
    return well_formed(re.sub(r"\A[“‘]([^“”‘’]*)[”’]\Z", r"\1", line)[:MAX_FIELD_CHARACTERS])
