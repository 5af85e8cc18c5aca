"""Records: the only history. Each line is the whole record in its newest state."""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from yuuki_runtime.protocol.displays import Display, PlanItem
from yuuki_runtime.protocol.values import Mode as Mode
from yuuki_runtime.protocol.values import ReasoningLevel as ReasoningLevel

Scope = Literal["once", "session", "project", "user"]
Activity = Literal["idle", "running", "waiting"]
RunStatus = Literal[
    "queued", "running", "waiting", "cancelling", "completed", "incomplete", "cancelled", "failed", "interrupted"
]
RunKind = Literal["prompt", "tool", "compaction", "rewind"]
RunReason = Literal[
    "length", "content_filter", "max_rounds", "budget", "timeout", "no_answer", "repeating", "withdrawn", "handed_back"
]
ToolStatus = Literal[
    "pending", "waiting", "running", "succeeded", "failed", "denied", "cancelled", "not_run", "unknown"
]
ApprovalStatus = Literal["pending", "allowed", "denied", "expired", "withdrawn"]
ApprovalKind = Literal["command", "connection", "change", "path", "fetch", "plan", "tool"]


class Part(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    pass


class Cut(Part, frozen=True, kw_only=True):
    """`field` holds only part of its `bytes`; the artifact holds the rest. `also` lists the other cut fields."""

    field: str
    bytes: int
    artifact_id: str | None
    also: list["Cut"] = []


class Failure(Part, frozen=True, kw_only=True):
    code: str
    message: str


class Usage(Part, frozen=True, kw_only=True, omit_defaults=False):
    """Sums of what was reported; null is "not reported", never zero.

    `unreported` counts silent requests. `unpriced` counts those, and any others, that `cost` leaves out.
    """

    input: int | None = None
    output: int | None = None
    cached_input: int | None = None
    reasoning: int | None = None
    cost: float | None = None
    unreported: int = 0
    unpriced: int = 0

    def __post_init__(self) -> None:
        # Whoever makes a request's usage need not know of prices, and older stores and recordings lack the count.
        lacks_price = self.cost is None and (self.input is not None or self.output is not None)
        msgspec.structs.force_setattr(self, "unpriced", max(self.unpriced, self.unreported + lacks_price))

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(self.__struct_fields__, msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Usage(**{name: b if a is None else a + (b or 0) for name, a, b in pairs})


class ContextFill(Part, frozen=True, kw_only=True):
    """The size of the last request and its answer, as reported, and the model's window if known."""

    tokens: int
    window: int | None
    estimated: bool = False


class Attached(Part, frozen=True, kw_only=True):
    """A file that came with a prompt. Its artifact can be read, or attached to another prompt."""

    name: str
    media_type: str
    bytes: int
    artifact_id: str | None = None


class Blocked(Part, frozen=True, kw_only=True):
    """A call that was denied because nobody could approve it, and the setting that would allow it.

    With `part`, the call ran and only that was refused.
    """

    tool_id: str
    name: str
    rule: str
    part: str | None = None


class Resolution(Part, frozen=True, kw_only=True):
    """A person's verdict on a call whose outcome is unknown."""

    happened: bool


# The pattern of the `write` grant for the whole workspace.
EVERY_EDIT = "./**"


class Grant(Part, frozen=True, kw_only=True):
    """Leave to do one sort of thing without asking. It is written like the rule of the same `kind`."""

    kind: str
    pattern: str

    @property
    def is_of_workspace(self) -> bool:
        """Whether it names a path from the workspace, and so would mean other files in another one."""
        return self.kind in ("read", "write") and not self.pattern.startswith("/")


class Access(Part, frozen=True, kw_only=True):
    """What a command asks for beyond what the sandbox gives every command."""

    hosts: list[str] = []
    read: list[str] = []
    write: list[str] = []


class Risk(Part, frozen=True, kw_only=True):
    """A model's rating of a command: `low`, `medium`, `high`, or `unknown` if the review failed."""

    model: str
    level: str
    reason: str
    usage: Usage


class Shown(Part, frozen=True, kw_only=True):
    """Those fields of an approval or a question that have hidden characters, with these spelled out."""

    reason: str | None = None
    command: str | None = None
    path: str | None = None
    diff: str | None = None
    url: str | None = None
    text: str | None = None
    choices: list[str] | None = None
    scopes: dict[str, str] | None = None
    access: Access | None = None
    grants: list[Grant] | None = None
    wider: list[Grant] | None = None
    risk: Risk | None = None


class ApprovalWords(Part, frozen=True, kw_only=True):
    """An approval's fields of the same names, ready to show. `place` says where a command would run."""

    grants: str = ""
    wider: str = ""
    access: list[str] = []
    place: str = ""
    risk: str = ""


class Worktree(Part, frozen=True, kw_only=True):
    """A session's own checkout at `path`, made for the workspace `origin`, on a `branch` from the commit `base`."""

    origin: str
    path: str
    branch: str
    base: str


class NotUndone(Part, frozen=True, kw_only=True):
    """A file or a command whose changes a rewind leaves, wholly or in part.

    With `secret_needed`, `variables` names those that must have their earlier values for the file to be restored.
    """

    reason: str
    path: str | None = None
    command: str | None = None
    variables: list[str] | None = None
    # The reason in the reader's language.
    why: str = ""


class FileReport(Part, frozen=True, kw_only=True):
    """Paths in `conflicts` were also changed by someone else, and are kept. `omitted` counts what did not fit.

    Paths in `uncertain` changed while a command ran, but nothing shows that the command did it. They are kept too.
    """

    restored: list[str]
    removed: list[str]
    conflicts: list[str]
    not_undone: list[NotUndone]
    omitted: int
    uncertain: list[str] = []


class ChangeCounts(Part, frozen=True, kw_only=True):
    """How many files a run changed, and how many lines of text it added and removed in them."""

    files: int
    added: int
    removed: int


class Record(Part, frozen=True, kw_only=True, tag_field="type"):
    """The journal fills in these fields. `times` says when each status was entered, in milliseconds since 1970."""

    id: str = ""
    session_id: str = ""
    seq: int = 0
    pos: int = 0
    times: dict[str, int] = {}
    removed: Literal["retried", "rewound", "dropped", "deleted"] | None = None
    cut: Cut | None = None


class Session(Record, frozen=True, kw_only=True, tag="session"):
    """A conversation in one workspace. Its `times` are `created` and `updated`."""

    title: str
    workspace: str
    model: str | None
    mode: Mode
    activity: Activity
    parent_id: str | None = None
    # Of a sub-agent: the parent's call that it works for. A fork has none.
    parent_tool_id: str | None = None
    jobs: int = 0
    context: ContextFill | None = None
    usage: Usage | None = None
    worktree: Worktree | None = None
    # Absent while the settings decide.
    reasoning: ReasoningLevel | None = None
    # `usage` as one line, ready to show.
    spent: str = ""

    @property
    def project(self) -> str:
        """The folder whose settings and grants hold."""
        return self.worktree.origin if self.worktree else self.workspace

    @property
    def root_id(self) -> str:
        """The session that holds its grants and pays for its requests."""
        return self.parent_id if self.parent_id and self.parent_tool_id else self.id


class Run(Record, frozen=True, kw_only=True, tag="run"):
    """The work on one prompt. It ends exactly once."""

    status: RunStatus
    text: str
    kind: RunKind = "prompt"
    reason: RunReason | None = None
    error: Failure | None = None
    usage: Usage | None = None
    blocked: list[Blocked] = []
    target_id: str | None = None
    copy_of: str | None = None
    # With an `outputSchema`: the answer, as JSON text that fits it.
    output: str | None = None
    # Once it has ended. Absent if it changed no file, or if that cannot be known.
    changes: ChangeCounts | None = None
    # Of the command that started it.
    key: str | None = None
    attachments: list[Attached] = []
    # Of a run that `run.retry` started: the run whose prompt it goes on with.
    retry_of: str | None = None
    # Of a retry: its prompt asked for JSON, so it is to end with `output`.
    structured: bool = False
    # Once it has completed: the text of the model's last response.
    answer: str | None = None
    # Once it has ended in any other way: how, and what to do, ready to show.
    ending: str | None = None
    retryable: bool = False
    # Of its sentences, unless that is English. Recovery goes on in it.
    language: str | None = None
    # `usage` as one line, ready to show.
    spent: str = ""


class Message(Record, frozen=True, kw_only=True, tag="message"):
    """A prompt, or one response of the model. `partial` means that the model did not finish it."""

    run_id: str
    role: Literal["user", "assistant"]
    status: Literal["streaming", "complete", "partial"]
    text: str
    reasoning: str
    attachments: list[Attached] = []
    refusal: str | None = None
    model: str | None = None
    usage: Usage | None = None


class ToolCall(Record, frozen=True, kw_only=True, tag="tool"):
    """One attempt at a call. `unknown` means that it started and its effect cannot be confirmed."""

    run_id: str
    name: str
    status: ToolStatus
    input: dict[str, Any] | None
    output: str
    display: Display | None = None
    resolution: Resolution | None = None
    # From when it is `running`: a host is to send `tool.respond`.
    answered_by: Literal["host"] | None = None
    # One line, ready to show.
    title: str = ""
    # Why it did not succeed, in the reader's language, where `output` says that only in English.
    ending: str | None = None
    # A few words to follow the title, such as "3 matches" or "exit 1".
    outcome: str = ""


class Steer(Record, frozen=True, kw_only=True, tag="steer"):
    """Text for a run's next model request. It becomes the message `messageId` only when it is delivered."""

    run_id: str
    status: Literal["pending", "delivered", "withdrawn", "handed_back"]
    text: str
    message_id: str | None = None
    key: str | None = None


class Approval(Record, frozen=True, kw_only=True, tag="approval"):
    """A question about one call. `scopes` says what each answer on offer would grant.

    `wider` would also cover calls like this one. `widened` says that the answer stored those in place of `grants`.
    """

    run_id: str
    tool_id: str
    status: ApprovalStatus
    reason: str
    scopes: dict[str, str]
    command: str | None = None
    path: str | None = None
    diff: str | None = None
    url: str | None = None
    text: str | None = None
    access: Access | None = None
    grants: list[Grant] = []
    wider: list[Grant] = []
    sandboxed: bool = False
    leaves_sandbox: bool = False
    risk: Risk | None = None
    scope: Scope | None = None
    widened: bool = False
    note: str | None = None
    unattended: bool = False
    # The sub-agent that asks.
    child_id: str | None = None
    # A device that is no admin may only deny it.
    admin_only: bool = False
    kind: ApprovalKind | None = None
    words: ApprovalWords | None = None
    # Once it is no longer pending: the answer and what it granted, ready to show. The `note` is not in it.
    ending: str | None = None
    title: str = ""
    shown: Shown | None = None


class Question(Record, frozen=True, kw_only=True, tag="question"):
    """The model asks the user. The answer may be one of the `choices` or any other text."""

    run_id: str
    tool_id: str | None
    status: Literal["pending", "answered", "dismissed", "expired", "withdrawn"]
    text: str
    choices: list[str]
    answer: str | None = None
    unattended: bool = False
    child_id: str | None = None
    title: str = ""
    shown: Shown | None = None


class Plan(Record, frozen=True, kw_only=True, tag="plan"):
    """A run's to-do list. It is sent again whenever it changes."""

    run_id: str
    items: list[PlanItem]


class Job(Record, frozen=True, kw_only=True, tag="job"):
    """A background command, which outlives its call and its run."""

    run_id: str
    tool_id: str
    status: Literal["running", "exited", "stopped", "interrupted"]
    command: str
    output: str
    exit_code: int | None = None


class Notice(Record, frozen=True, kw_only=True, tag="notice"):
    """Something that a person should know. One that reports progress is sent again as it advances."""

    kind: Literal[
        "retry",
        "model",
        "progress",
        "settings",
        "compaction",
        "context",
        "budget",
        "output",
        "worktree",
        "extension",
        "hook",
        "silent",
    ]
    text: str
    run_id: str | None = None
    error: Failure | None = None
    summary: str | None = None
    attempt: int | None = None
    delay: float | None = None
    done: int | None = None
    total: int | None = None


class Rewind(Record, frozen=True, kw_only=True, tag="rewind"):
    """What a run of kind `rewind` has done, also if it was cut short. A `redo` takes back an undo."""

    run_id: str
    files: bool
    chat: bool
    outcome: FileReport
    redo: bool = False


AnyRecord = Session | Run | Message | ToolCall | Steer | Approval | Question | Plan | Job | Notice | Rewind

R = TypeVar("R", bound=Record)

decode_record = msgspec.json.Decoder(AnyRecord).decode


def cuts_of(record: Record) -> list[Cut]:
    return [replace(record.cut, also=[]), *record.cut.also] if record.cut else []


def with_cut(record: R, cut: Cut) -> R:
    others = [other for other in cuts_of(record) if other.field != cut.field]
    # A field that only repeats another never takes the first place from it.
    first, *rest = sorted([cut, *others], key=lambda each: each.field in ("answer", "shown", "words"))
    return replace(record, cut=replace(first, also=rest))


def record_id(session_id: str, pos: int) -> str:
    """An id says where its record is stored, so that finding one takes no index."""
    return session_id if pos == 1 else f"{session_id}-{pos}"


def locate(record_id: str) -> tuple[str, int]:
    """The session and `pos` that an id names; 0 if it is malformed."""
    session_id, _, pos = record_id.partition("-")
    return session_id, int(pos) if pos.isdecimal() and len(pos) < 16 else 0
