"""The lines that the runtime writes besides records."""

from typing import Any, Literal

from msgspec import Struct

from yuuki_runtime.protocol.records import AnyRecord

CommandId = str | int | None
StreamedField = Literal["text", "reasoning", "output"]


class Event(Struct, frozen=True, tag_field="type", rename="camel", omit_defaults=True):
    pass


class Reply(Event, frozen=True, tag="reply"):
    """The command was accepted and stored; its work may still go on."""

    id: CommandId
    result: Any


class Error(Event, frozen=True, tag="error"):
    """The command was refused. With a `sessionId` it answers no command: that session could not be saved."""

    id: CommandId
    code: str
    message: str
    session_id: str | None = None


class Delta(Event, frozen=True, tag="delta"):
    """Appends `text` to one field of a record that was already sent."""

    id: str
    session_id: str
    field: StreamedField
    text: str


class SpeechState(Event, frozen=True, tag="speech.state"):
    """`idle` is a dictation's last line."""

    state: Literal["starting", "recording", "loading", "transcribing", "idle"]
    text: str | None = None
    speech_id: str = ""


class SpeechPartial(Event, frozen=True, tag="speech.partial"):
    """All the text so far."""

    text: str
    speech_id: str = ""


class SpeechFinal(Event, frozen=True, tag="speech.final"):
    text: str
    language: str | None = None
    speech_id: str = ""


class SpeechError(Event, frozen=True, tag="speech.error"):
    code: str
    message: str
    speech_id: str = ""


SpeechEvent = SpeechState | SpeechPartial | SpeechFinal | SpeechError
Output = Reply | Error | Delta | SpeechEvent | AnyRecord
