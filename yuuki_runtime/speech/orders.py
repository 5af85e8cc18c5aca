"""What a helper reads. It answers with the protocol's own speech events."""

from typing import Literal

from msgspec import Struct


class Start(Struct, frozen=True, tag_field="op", tag="speech.start", omit_defaults=True):
    source: Literal["microphone", "file"]
    path: str | None = None
    language: str | None = None


class Stop(Struct, frozen=True, tag_field="op", tag="speech.stop"):
    pass
