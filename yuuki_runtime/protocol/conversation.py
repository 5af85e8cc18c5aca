"""The private, uncut part of records. Model requests are built from these alone."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Struct

from yuuki_runtime.protocol.commands import SessionBudget
from yuuki_runtime.protocol.displays import ImageDisplay
from yuuki_runtime.protocol.records import Mode, ReasoningLevel


class Stored(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="is"):
    pass


class Text(Stored, frozen=True, kw_only=True, tag="text"):
    text: str
    opaque: Any = None


class Reasoning(Stored, frozen=True, kw_only=True, tag="reasoning"):
    """`opaque` is the provider's signed or encrypted form, which goes back only to the model that made it."""

    text: str
    opaque: Any = None


class Call(Stored, frozen=True, kw_only=True, tag="call"):
    """`arguments` is the model's raw text; `malformed` marks one that is no JSON object and so is never sent back."""

    id: str
    name: str
    arguments: str
    malformed: bool = False
    opaque: Any = None


Block = Text | Reasoning | Call


class Image(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The store keeps `data` apart, once per SHA-256 `digest`."""

    media_type: str
    width: int
    height: int
    digest: str
    data: bytes = b""

    @property
    def artifact_id(self) -> str:
        return f"image.{self.digest}"

    def display(self, path: str = "") -> ImageDisplay:
        return ImageDisplay(
            path=path, artifact_id=self.artifact_id, media_type=self.media_type, width=self.width, height=self.height
        )


class Covers(Struct, frozen=True):
    """The turns up to the `pos` in `through`, of which the model still gets those in `verbatim` as they are."""

    through: int
    verbatim: list[int]


class Briefing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the model is told beside the conversation. Unless it is `in_system`, a note tells what has changed."""

    date: str = ""
    machine: str = ""
    instructions: tuple[str, ...] = ()
    in_system: bool = False
    # The paths that have called for further instructions, relative to the repository's root.
    worked_on: tuple[str, ...] = ()


class UserTurn(Stored, frozen=True, kw_only=True, tag="user"):
    text: str
    images: tuple[Image, ...] = ()
    covers: Covers | None = None
    # Of a summary: the last mode that the model was told in the turns that it covers.
    mode: Mode | None = None
    # Of a summary: what the system text has from here on.
    briefing: Briefing | None = None
    # Of a summary: what follows it word for word, such as an approved plan, by its heading.
    kept: dict[str, str] = {}
    # Marks that long results and images up to there are let go. The turn itself is not sent.
    lets_go: Covers | None = None
    # Of a prompt: what it came with, which holds for a retry too.
    budget: SessionBudget | None = None
    output_schema: dict[str, Any] | None = None
    # Yuuki wrote it, and not the user.
    reminder: bool = False
    # A provider's moderation refused it, so requests carry a note in its place.
    refused: bool = False
    # The user cancelled its run after it, so requests carry a note behind it.
    stopped: bool = False
    # It spoke of a skill's or command's calls, whose results now stand in that text. It is not sent.
    placed: bool = False


class AssistantTurn(Stored, frozen=True, kw_only=True, tag="assistant"):
    """`tokens` is the reported size of its request and itself. `prefix` is its equipment's."""

    model: str
    blocks: list[Block]
    tokens: int = 0
    prefix: int = 0
    # The session's mode at its request.
    mode: Mode | None = None
    # That of its request, if it was new.
    briefing: Briefing | None = None
    refused: bool = False
    stopped: bool = False


class FileIntent(Struct, frozen=True, omit_defaults=True):
    """A write that is about to happen, as SHA-256 digests of the file. None stands for no file.

    Here and in a `Sight`, the digest of a content that holds a secret is encrypted.
    """

    path: str
    before: str | None
    after: str | None
    # The folders that it will create, innermost first.
    folders: tuple[str, ...] = ()
    # The file whose place a new one takes, and so whose mode it gets.
    moved_from: str = ""


class Sight(Struct, frozen=True, omit_defaults=True):
    """What a call lets the model know of the file at `path`, whose content then has the SHA-256 `digest`."""

    path: str
    digest: str
    # Of a read: its first line and column, and those where it goes on, unless it reached the end.
    start: tuple[int, int] | None = None
    until: tuple[int, int] | None = None
    # Of an edit: the digest before it. With neither this nor `start`, the model wrote the whole file.
    edit_of: str | None = None


class CallResult(Stored, frozen=True, kw_only=True, tag="result"):
    """A call's result as the model saw it. Until the call ends, it holds only the id and the intent.

    The id is empty for a call that a host made. `finished` marks the whole result of a call that has succeeded, but
    stays open while its hooks run. `ended` marks how a command ended, while its changes are being looked for.
    """

    call_id: str
    name: str
    text: str = ""
    failed: bool = False
    intent: FileIntent | None = None
    harmless: bool = False
    finished: bool = False
    ended: bool = False
    images: tuple[Image, ...] = ()
    refused: bool = False
    stopped: bool = False
    sight: Sight | None = None
    # Of a call that changes several files.
    more_intents: tuple[FileIntent, ...] = ()
    more_sights: tuple[Sight, ...] = ()
    # It stands in the text of the skill or command that asked for it, and so is not sent apart.
    placed: bool = False


Turn = UserTurn | AssistantTurn | CallResult


class Insert(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A call that a skill or command file asks for. Its result takes the place of what is `written`."""

    tool: str
    arguments: dict[str, Any]
    # Its command, path or task, in a word to the model.
    subject: str
    written: str = ""
    # Of a sub-agent: its prompt. `arguments` are then the rest of its assignment.
    task: "tuple[str | Insert, ...]" = ()


Part = str | Insert


class Expansion(NamedTuple):
    """What a `/name` stands for. `model` is as its file names it, and holds for one run, as does `reasoning`."""

    parts: tuple[Part, ...] = ()
    images: tuple[Image, ...] = ()
    model: str = ""
    reasoning: ReasoningLevel | None = None


def inserts_in(parts: Iterable[Part]) -> list[Insert]:
    """In the order of their calls."""
    return [each for part in parts if isinstance(part, Insert) for each in (*inserts_in(part.task), part)]


def as_written(parts: Iterable[Part]) -> str:
    return "".join(part if isinstance(part, str) else as_written(part.task) or part.written for part in parts)


class ToolSpec(Struct, frozen=True):
    """A tool as a model is told about it. `parameters` is a JSON Schema with an object at its root."""

    name: str
    description: str
    parameters: dict[str, Any]
