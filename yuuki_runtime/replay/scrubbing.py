"""Takes out of a text whatever ties it to one machine: secrets, paths and random ids."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate
from typing import Any

from yuuki_runtime.config.redaction import HARMLESS_START, PLACEHOLDER, Secret
from yuuki_runtime.protocol.codec import well_formed

SECRET = "<secret>"
# Shorter values are placeholders such as "EMPTY", and would match ordinary words.
_SHORTEST_SECRET = 8
# A cancel or a cut can leave only the start of a key.
_TELLING_START = 12

_SECRET_NAME = re.compile(r"(?i)(^|_)((API)?KEY|TOKEN|SECRET|PASSW(OR)?D|CREDENTIALS?)(_|$)")
# A call's arguments are JSON inside JSON, where a line break is a backslash and a letter.
_WORD_START = r"(?:(?<![A-Za-z0-9_.-])|(?<=\\[nrt]))"
_SECRET_SHAPES = (
    rf"{_WORD_START}(?:sk-|gsk_|xai-|hf_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza)[A-Za-z0-9_-]{{20,}}"
    rf"|{_WORD_START}A[KS]IA[A-Z0-9]{{16}}"
    r"|(?<=://)[\w.%+-]{1,256}:[\w.%+~!$&*=-]{1,1024}(?=@)"
    r'|-----BEGIN [A-Z ]*PRIVATE KEY-----[^"]{1,16384}?-----END [A-Z ]*PRIVATE KEY-----'
)
_ID = r"s[0-9a-f]{15}(?:-\d+)?"


def secrets_in_environment(key_names: Collection[str]) -> set[str]:
    return {
        # Line by line, since a tool may put numbers between them.
        line.strip()
        for name, value in os.environ.items()
        if name in key_names or (_SECRET_NAME.search(name) and not value.startswith("/"))
        for line in value.splitlines()
    }


def shared_length(one: str, other: str) -> int:
    """How many characters the two have in common at their start."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _spellings(text: str) -> set[str]:
    quoted = json.dumps(text)[1:-1]
    return {text, quoted, quoted.replace("/", "\\/"), json.dumps(text, ensure_ascii=False)[1:-1]}


def _any_of(texts: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


class Scrubber:
    """`places` maps folders to their placeholders, and `names` maps ids to their names."""

    def __init__(
        self,
        places: Mapping[str, str],
        names: Mapping[str, str],
        secrets: Collection[str] = (),
        in_context: Collection[Secret] = (),
    ) -> None:
        self._names = names
        self._workspaces = places
        self._places = {form: label for path, label in places.items() if path != "/" for form in _spellings(path)}
        self._secrets = [form for secret in secrets if len(secret) >= _SHORTEST_SECRET for form in _spellings(secret)]
        # The tape has what a tool or a model said, and the records have it redacted. A replay needs the two alike.
        starts = {"", *(secret[: size + 1] for secret in self._secrets for size in range(HARMLESS_START))}
        words = "".join(
            f"|(?<={re.escape(left)}){re.escape(value)}(?={re.escape(after)})"
            for secret in in_context
            for before, after in secret.contexts
            for left in _spellings(before)
            for value in _spellings(secret.value)
        )
        redacted = _any_of([start + PLACEHOLDER for start in starts])
        self._pattern = re.compile(
            f"(?P<known>{_any_of([secret[:_TELLING_START] for secret in self._secrets])})|{redacted}"
            rf"|(?<=://)[\w.%+-]{{1,256}}:(?:{redacted}|{_any_of(self._secrets)})(?=@)"
            f"|(?P<place>{_WORD_START}(?:{_any_of(self._places)})(?![A-Za-z0-9_-]))"
            f"|(?P<id>{_ID})|{_SECRET_SHAPES}{words}"
        )
        self._shapes = re.compile(_SECRET_SHAPES)

    def value(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self.value(name): self.value(item, name) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if not isinstance(value, str):
            return value
        return (key == "workspace" and self._workspaces.get(value)) or self.pieces([value])[0]

    def pieces(self, pieces: list[str]) -> list[str]:
        """The pieces of one text. What spans several is replaced in the first."""
        text = well_formed("".join(pieces))
        found = self._find(text)
        upcoming, done, scrubbed = next(found, None), 0, []
        for end in accumulate(map(len, pieces)):
            parts: list[str] = []
            while upcoming and upcoming[0] < end:
                parts += text[done : upcoming[0]], upcoming[2]
                done, upcoming = upcoming[1], next(found, None)
            scrubbed.append("".join(parts) + text[done:end])
            done = max(done, end)
        return scrubbed

    def _find(self, text: str) -> Iterator[tuple[int, int, str]]:
        end = 0
        while match := self._pattern.search(text, end):
            (start, end), label = match.span(), SECRET
            if match["known"]:
                # Another key of the same provider may begin alike, and must go whole too.
                shaped = self._shapes.match(text, start)
                shared = max(shared_length(secret, text[start : start + len(secret)]) for secret in self._secrets)
                end = max(start + shared, shaped.end() if shaped else 0)
            elif match["place"]:
                label = self._places[match[0]]
            elif match["id"]:
                label = self._names.get(match[0], match[0])
            yield start, end, label
