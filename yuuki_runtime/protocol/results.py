"""What replies carry."""

from typing import Any, Literal

from msgspec import Struct

from yuuki_runtime.protocol.records import NotUndone

ContextKind = Literal[
    "system", "instructions", "memory", "tools", "mcp", "skills", "agents", "summary", "messages", "results"
]
FindingKind = Literal[
    "instructions", "rule", "skill", "command", "agent", "hooks", "mcp", "plugin", "settings", "ignore", "other"
]
# `on_demand` is given to the model when it is needed, and `waiting` waits for the user's trust.
FindingState = Literal["in_force", "on_demand", "waiting", "partly", "left_out"]
McpStatus = Literal["starting", "ready", "stopped", "needs_login", "failed", "disabled"]
DiffNote = Literal[
    "binary", "encoding", "large", "secret", "redacted", "ignored", "expired", "unreadable", "unknown", "cut"
]
KeepReason = Literal["uncommitted", "unmerged", "ignored", "in_use", "failed"]


class Result(Struct, frozen=True, rename="camel"):
    pass


class Accepted(Result, frozen=True):
    pass


class Handshake(Result, frozen=True):
    """`capabilities` lists every `op` that this runtime answers."""

    protocol: int
    version: str
    capabilities: list[str]
    limits: dict[str, int]


class SessionRef(Result, frozen=True):
    session_id: str


class RunRef(Result, frozen=True, omit_defaults=True):
    """With `steerId`, the text has steered that run, and started none."""

    session_id: str
    run_id: str
    steer_id: str | None = None


class Recalled(Result, frozen=True):
    """The run or steer that the prompt had already become. With null, it never will become one."""

    record_id: str | None


class SteerRef(Result, frozen=True):
    steer_id: str


class Page(Result, frozen=True):
    """If `more`, pass `before` to `session.history` for older records."""

    before: int
    more: bool


class Opened(Page, frozen=True, omit_defaults=True):
    """`elsewhere` says that another process owns the session. `live` is always true: its changes are pushed too."""

    seq: int
    live: bool
    elsewhere: bool = False


class Hit(Struct, frozen=True, rename="camel"):
    session_id: str
    record_id: str
    snippet: str


class Sessions(Result, frozen=True):
    """Session records. `cursor` is null on the last page. After a search, `hits` has one entry for each session."""

    sessions: list[Any]
    cursor: str | None
    hits: list[Hit] = []
    # The ids of those whose own record is unreadable.
    damaged: list[str] = []


class StoredGrant(Struct, frozen=True, rename="camel"):
    id: str
    kind: str
    pattern: str
    scope: str
    workspace: str
    session_id: str | None
    created: int


class Grants(Result, frozen=True):
    grants: list[StoredGrant]
    cursor: int | None


class ShownDefinition(Struct, frozen=True, omit_defaults=True):
    """Those fields of a definition that have hidden characters, with these spelled out."""

    name: str | None = None
    file: str | None = None
    definition: str | None = None
    files: list[str] | None = None


class ListedDefinition(Struct, frozen=True, rename="camel", omit_defaults=True):
    """`definition` is JSON text. `digest` covers it and `fileCount` files, the first of which are in `files`."""

    kind: str
    name: str
    file: str
    definition: str
    files: list[str]
    file_count: int
    digest: str
    trusted: bool
    shown: ShownDefinition | None = None


class TrustListing(Result, frozen=True):
    project: str
    definitions: list[ListedDefinition]
    problems: list[str]
    cursor: int | None


class ListedCommand(Struct, frozen=True, rename="camel"):
    """`kind` is `skill`, `command` or another source's word. `origin` is its file, or that source."""

    name: str
    kind: str
    description: str
    argument_hint: str
    origin: str


class Palette(Result, frozen=True):
    """Each of `problems` names something that is left out, and says why."""

    commands: list[ListedCommand]
    problems: list[str]
    more: bool = False


class UsageRow(Struct, frozen=True, rename="camel"):
    """`unreported` requests gave no usage and `unpriced` ones have no known cost; the sums leave them out."""

    group: dict[str, str]
    requests: int
    input: int | None
    output: int | None
    cached_input: int | None
    reasoning: int | None
    cost: float | None
    unreported: int
    unpriced: int


class UsageReport(Result, frozen=True):
    """`titles` has, by id, the sessions that the rows are grouped by, apart from deleted ones."""

    rows: list[UsageRow]
    total: UsageRow
    more: bool
    titles: dict[str, str] = {}


class Exported(Result, frozen=True):
    """A small export is in `text`, and a large one in an artifact."""

    text: str | None
    artifact_id: str | None
    bytes: int


class KeptWorktree(Struct, frozen=True):
    """A worktree that outlives its session. `text` says where and why, and is fit to show."""

    path: str
    branch: str
    reason: KeepReason
    text: str


class Deleted(Result, frozen=True, omit_defaults=True):
    kept_worktrees: list[KeptWorktree] = []


class Pruned(Result, frozen=True, omit_defaults=True):
    """What was deleted, or in a dry run would be. `sessionIds` stops at 10,000.

    `keptOmitted` counts the kept worktrees that are not listed.
    """

    session_ids: list[str]
    count: int
    bytes: int
    kept_worktrees: list[KeptWorktree] = []
    kept_omitted: int = 0


class Rewound(Result, frozen=True):
    """What was done, or in a preview would be. `rewindId` is the rewind's own run, and null in a preview.

    A preview's `token` can be sent as `expect`, so that the rewind does just what was shown.
    """

    rewind_id: str | None
    target_id: str
    restored: list[str]
    removed: list[str]
    conflicts: list[str]
    not_undone: list[NotUndone]
    omitted: int
    records_removed: int
    records_restored: int
    uncertain: list[str] = []
    token: str | None = None
    # Of a preview: how many files and records it would change, ready to show.
    summary: str | None = None


class FileDiff(Struct, frozen=True, kw_only=True, rename="camel"):
    """`added` and `removed` count lines. `certain` is false if some of the change may be someone else's.

    With `conflict`, someone else's change cannot be told from the agent's, so every rewind keeps the file.
    With a `note`, `diff` is empty or is not the whole change, and the note says why. `remark` says so to a person.
    """

    path: str
    status: Literal["added", "changed", "removed"]
    added: int
    removed: int
    certain: bool
    diff: str
    note: DiffNote | None = None
    remark: str | None = None
    conflict: bool = False


class Changes(Result, frozen=True):
    """`files` is sorted by path. If `more`, pass the last path as `after`.

    `unlisted` names the first calls and paths whose changes are not known, and may be missing from `files`.
    `targetId` is the run that the changes are counted from, and so the `runId` of a rewind that takes them back.
    """

    files: list[FileDiff]
    more: bool
    unlisted: list[NotUndone] = []
    target_id: str | None = None


class ListedProvider(Struct, frozen=True, kw_only=True, rename="camel"):
    """`label` is its name for people. Only that, `name` and `defaultModel` apply to the embedded model."""

    name: str
    label: str | None = None
    wire: str | None = None
    base_url: str | None = None
    auth: str | None = None
    key_variables: list[str] = []
    default_model: str | None = None


class ListedModel(Struct, frozen=True, rename="camel"):
    """A session takes it as the provider's name, a slash and `id`."""

    id: str
    name: str | None = None
    context_window: int | None = None


class ModelListing(Result, frozen=True):
    """`more` says that the provider has more models than a line can hold."""

    providers: list[ListedProvider]
    models: list[ListedModel] = []
    more: bool = False


class ListedMcpServer(Struct, frozen=True, rename="camel"):
    """`origin` is the file that defines it, or "the host". `tools` and `prompts` are counts."""

    name: str
    origin: str
    status: McpStatus
    transport: str | None = None
    protocol: str | None = None
    tools: int = 0
    prompts: int = 0
    problem: str | None = None
    warnings: list[str] = []


class McpListing(Result, frozen=True):
    """`problems` tells of broken files, and of definitions that wait to be trusted."""

    servers: list[ListedMcpServer]
    problems: list[str] = []
    more: bool = False


class ContextPart(Struct, frozen=True):
    """`label` is in the reader's language, and names the file or server. `tokens` is an estimate."""

    kind: ContextKind
    label: str
    tokens: int


class ContextReport(Result, frozen=True):
    """The `parts` add up to `tokens`, which rests on the provider's last count unless it is `estimated`."""

    parts: list[ContextPart]
    tokens: int
    window: int | None
    estimated: bool


class SetupFile(Struct, frozen=True):
    """A file or folder that sets an agent up. `detail` says what of it is left out, in the reader's language."""

    path: str
    kind: FindingKind
    state: FindingState
    detail: list[str]


class SetupFiles(Result, frozen=True):
    files: list[SetupFile]
    more: bool = False


class FoundPaths(Result, frozen=True):
    paths: list[str]
    more: bool


class Folder(Result, frozen=True):
    """`folders` are names. `parent` is null at the root."""

    path: str
    parent: str | None
    folders: list[str]
    more: bool


class ArtifactPage(Result, frozen=True):
    """`next` is the offset of the next page, or null at the end."""

    text: str
    offset: int
    next: int | None
    size: int


class KeyStatus(Result, frozen=True):
    """`source` is where the key in use comes from. `variable` is the provider's, and may be unset."""

    provider: str
    source: Literal["host", "environment", "keyring", "vault"] | None
    stored: Literal["keyring", "vault"] | None
    variable: str | None
    in_environment: bool


class Keys(Result, frozen=True):
    keys: list[KeyStatus]


class Alternative(Struct, frozen=True):
    """A mode or a level of reasoning, in the reader's language."""

    name: str
    description: str


class SettingsView(Result, frozen=True):
    """`settings` is what the file states. With an `error` that is its valid part, and `effective` is null."""

    path: str
    settings: dict[str, Any]
    effective: dict[str, Any] | None
    error: str | None
    modes: dict[str, Alternative] = {}
    reasoning_levels: dict[str, Alternative] = {}


class DaemonState(Result, frozen=True):
    """`hosts` counts the one that asks. `url` is null while HTTP is off."""

    pid: int
    version: str
    started: int
    socket: str
    url: str | None
    hosts: int
    runs: int
    jobs: int


class Listening(Result, frozen=True):
    url: str


class Pairing(Result, frozen=True):
    code: str
    url: str
    expires: int


class Device(Result, frozen=True):
    id: str
    name: str
    admin: bool
    created: int


class Devices(Result, frozen=True):
    devices: list[Device]


class SpeechRef(Result, frozen=True):
    speech_id: str


class Update(Result, frozen=True):
    """`version` is the installed one."""

    status: Literal["newer", "current", "invalid"]
    version: str
    message: str
    latest: str | None = None
    url: str | None = None
    notes: str | None = None
