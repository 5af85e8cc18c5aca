"""What a host may send."""

from datetime import date
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from yuuki_runtime.protocol.limits import ARTIFACT_PAGE_BYTES
from yuuki_runtime.protocol.records import Mode, ReasoningLevel, Scope

PROTOCOL = 1

Name = Annotated[str, Meta(min_length=1, max_length=256)]
Label = Annotated[str, Meta(max_length=4096)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
PageSize = Annotated[int, Meta(ge=1, le=2**53)]
Environment = dict[Annotated[str, Meta(pattern=r"^[^=\x00]+$")], Annotated[str, Meta(pattern=r"^[^\x00]*$")]]
McpServers = Annotated[dict[Name, dict[str, Any]], Meta(max_length=64)]
CommandId = Annotated[str, Meta(max_length=256)] | int | None


class Command(Struct, frozen=True, kw_only=True, tag_field="op", rename="camel", forbid_unknown_fields=True):
    id: CommandId = None


class Patterns(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    command: list[Label] = []
    read: list[Label] = []
    write: list[Label] = []
    fetch: list[Label] = []
    tool: list[Label] = []


class SessionRules(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Like `[rules]` in the settings, to which they are added."""

    allow: Patterns = Patterns()
    ask: Patterns = Patterns()
    deny: Patterns = Patterns()


class SessionBudget(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """For each run. `cost` is in US dollars. Where the settings have a limit too, the lower one holds."""

    rounds: PageSize | None = None
    tokens: PageSize | None = None
    cost: Annotated[float, Meta(gt=0)] | None = None
    seconds: Annotated[float, Meta(gt=0, le=1e9)] | None = None


class Attachment(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    """An image or a UTF-8 text, as a file's `path`, as `data` in base64, or as an earlier one's `artifactId`."""

    path: Label | None = None
    data: bytes | None = None
    artifact_id: Name | None = None
    name: Name | None = None
    media_type: Name | None = None


class ToolDeclaration(
    Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True, omit_defaults=True
):
    """A tool that the host answers. It runs unasked, unless it has `ask`, or lacks `readOnly` in plan mode."""

    name: Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$(?!\n)")]
    description: Annotated[str, Meta(max_length=20_000)] = ""
    parameters: dict[str, Any] = msgspec.field(default_factory=lambda: {"type": "object", "properties": {}})
    ask: bool = False
    read_only: bool = False


# Names narrow the session's other tools, and declarations add the host's own.
ToolList = Annotated[list[Name | ToolDeclaration], Meta(max_length=1000)]


class AgentLimits(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a named sub-agent may do, of all that its parent may. Tools' names may hold a `*`."""

    name: str
    # None leaves it all of its parent's. A tool with patterns, each with its kind of rule, may do only what they match.
    tools: dict[str, list[tuple[str, str]]] | None = None
    denied: list[str] = []
    max_rounds: int | None = None

    def has(self, tool: str) -> bool:
        # Nor does a fork of its session start others, whose limits would take the place of these.
        listed = tool != "delegate" and (self.tools is None or any(fnmatchcase(tool, name) for name in self.tools))
        return listed and not any(fnmatchcase(tool, name) for name in self.denied)


class UsedFile(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A skill, a command or an agent's file that restricts the session in which it was used."""

    path: str
    # Its `disallowed-tools`, which hold for the run at the position `prompt`, and for its retries.
    disallowed: list[str] = []
    prompt: int = 0
    has_hooks: bool = False
    # Whether its hooks also run for later prompts.
    keeps_hooks: bool = False
    is_agent: bool = False


class SessionOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What `session.new` fixed for a session, with the rules added since, as it is stored."""

    instructions: str = ""
    tools: list[str] | None = None
    rules: SessionRules = SessionRules()
    extra_dirs: list[str] = []
    budget: SessionBudget = SessionBudget()
    agent: AgentLimits | None = None
    used_files: list[UsedFile] = []


class Bootstrap(Command, frozen=True, kw_only=True, tag="bootstrap"):
    """Optional. A host that sets `attended` to false cannot answer approvals, so they are denied at once.

    `language` is a tag such as `zh-CN`, for the sentences that people read. The user's `language` setting comes first.
    """

    protocol: int = PROTOCOL
    client: str | dict[str, Any] | None = None
    attended: bool = True
    language: str | None = None


class Shutdown(Command, frozen=True, kw_only=True, tag="shutdown"):
    """Cancel every run, save and exit. Under the daemon, only close this connection."""


class SessionNew(Command, frozen=True, kw_only=True, tag="session.new"):
    """Create a session and subscribe to it."""

    workspace: Label | None = None
    model: Name | None = None
    mode: Mode | None = None
    reasoning: ReasoningLevel | None = None
    title: Label = ""
    key: Name | None = None
    instructions: Annotated[str, Meta(max_length=1_000_000)] = ""
    tools: ToolList | None = None
    rules: SessionRules = SessionRules()
    env: Environment = {}
    mcp_servers: McpServers = {}
    extra_dirs: Annotated[list[Label], Meta(max_length=64)] = []
    worktree: bool = False
    budget: SessionBudget = SessionBudget()
    # The session that the user has cleared to get this one. Only hooks hear of it.
    replaces: Name | None = None


class SessionOpen(Command, frozen=True, kw_only=True, tag="session.open"):
    """Send the newest `limit` records, or all that changed after the `seq` in `after`, and subscribe."""

    session_id: Name
    after: Count | None = None
    limit: PageSize = 200


class SessionHistory(Command, frozen=True, kw_only=True, tag="session.history"):
    """Send the `limit` records that come just before the `pos` in `before`."""

    session_id: Name
    before: Count | None = None
    limit: PageSize = 200


class SessionList(Command, frozen=True, kw_only=True, tag="session.list"):
    """Sessions, most recently changed first; with a `query`, those that match, by their newest match."""

    workspace: Label | None = None
    query: Label = ""
    limit: PageSize = 50
    cursor: Name | None = None


class SessionUpdate(Command, frozen=True, kw_only=True, tag="session.update"):
    """Change the fields that are given. A run under way takes up a mode at its next call, and keeps its model."""

    session_id: Name
    title: Label | None = None
    model: Name | None = None
    mode: Mode | None = None
    reasoning: ReasoningLevel | Literal["default"] | None = None
    workspace: Label | None = None
    env: Environment | None = None
    mcp_servers: McpServers | None = None
    tools: ToolList | None = None
    rules: SessionRules | None = None


class SessionWatch(Command, frozen=True, kw_only=True, tag="session.watch"):
    """From now on, send the session record of every session as it changes.

    With `deletedSince`, in milliseconds since 1970, first send the last record of each that was deleted since then.
    """

    deleted_since: Annotated[int, Meta(ge=0, le=10**18)] | None = None


class SessionClose(Command, frozen=True, kw_only=True, tag="session.close"):
    """Stop sending this session's records. Its runs go on."""

    session_id: Name


class SessionFork(Command, frozen=True, kw_only=True, tag="session.fork"):
    """Copy a session up to the end of a run, or with `before` up to its start. The default is every ended run."""

    session_id: Name
    run_id: Name | None = None
    before: bool = False
    title: Label | None = None


class SessionRewind(Command, frozen=True, kw_only=True, tag="session.rewind"):
    """Take the files, the chat or both back to just before a run. The default is the last one.

    `paths` limits it to those files and folders. `chat` is true unless it is stated or `paths` is given.
    Uncertain files are kept unless `paths` names them or `all` is true. `expect` is a preview's `token`.
    """

    session_id: Name
    run_id: Name | None = None
    files: bool = True
    chat: bool | None = None
    preview: bool = False
    paths: list[Label] | None = None
    all: bool = False
    expect: Name | None = None

    @property
    def rewinds_chat(self) -> bool:
        return self.paths is None if self.chat is None else self.chat


class SessionDiff(Command, frozen=True, kw_only=True, tag="session.diff"):
    """The files that a session has changed, from its start or from just before a run.

    `path` limits it to one file or folder. If the reply has `more`, pass its last file's path as `after`.
    """

    session_id: Name
    run_id: Name | None = None
    path: Label | None = None
    after: Label | None = None


class SessionExport(Command, frozen=True, kw_only=True, tag="session.export"):
    """A session as a page to read, or as JSONL for `session.import`."""

    session_id: Name
    format: Literal["markdown", "jsonl"] = "markdown"


class SessionImport(Command, frozen=True, kw_only=True, tag="session.import"):
    """Make a new session from a JSONL export, given as a file's `path` or as `text`."""

    path: Label | None = None
    text: str | None = None
    workspace: Label | None = None


class SessionDelete(Command, frozen=True, kw_only=True, tag="session.delete"):
    """Delete a session and its artifacts for good."""

    session_id: Name


class SessionPrune(Command, frozen=True, kw_only=True, tag="session.prune"):
    """Delete the idle sessions that have not changed for so many days."""

    older_than_days: Annotated[float, Meta(ge=0, le=100_000)]
    workspace: Label | None = None
    dry_run: bool = False


class SessionCompact(Command, frozen=True, kw_only=True, tag="session.compact"):
    """Summarise the session for the model, in a run of its own. The transcript stays whole."""

    session_id: Name
    key: Name | None = None


class RecordDrop(Command, frozen=True, kw_only=True, tag="record.drop"):
    """Leave a message, a call or a summary out of every later request."""

    record_id: Name


class ModelList(Command, frozen=True, kw_only=True, tag="model.list"):
    """Ask a provider for its models. Without one, list the providers, which needs no network.

    `baseUrl`, `wire` and `key` are tried in place of the provider's own, and are not stored.
    """

    provider: Name | None = None
    base_url: Label | None = None
    wire: Name | None = None
    key: str | None = None

    @property
    def is_trial(self) -> bool:
        return (self.base_url, self.wire, self.key) != (None, None, None)


class ProviderSave(Command, frozen=True, kw_only=True, tag="provider.save"):
    """Add a provider, or change one. Moving it to another server deletes the key that it had."""

    provider: Name
    base_url: Label | None = None
    wire: Name | None = None
    key: str | None = None


class ProviderRemove(Command, frozen=True, kw_only=True, tag="provider.remove"):
    """Delete a provider's key and settings, and the default model if it is one of its own."""

    provider: Name


class CommandList(Command, frozen=True, kw_only=True, tag="command.list"):
    """What a prompt of the form `/name` can call for, in a session or else in a workspace.

    With `name`, it lists only what `/name` would call for, and fails with `not_found` if nothing usable would be.
    """

    session_id: Name | None = None
    workspace: Label | None = None
    name: Label | None = None


class McpList(Command, frozen=True, kw_only=True, tag="mcp.list"):
    """Start the MCP servers of a session or a workspace, as a run would, and tell how each is doing."""

    session_id: Name | None = None
    workspace: Label | None = None


class SessionContext(Command, frozen=True, kw_only=True, tag="session.context"):
    """What fills the model's window, in a session or else in a new one in a workspace."""

    session_id: Name | None = None
    workspace: Label | None = None
    # By default the session's, or else that of the settings.
    model: Label | None = None


class SetupList(Command, frozen=True, kw_only=True, tag="setup.list"):
    """The files that set Yuuki or another agent up in a session or a workspace, and what of each is in force."""

    session_id: Name | None = None
    workspace: Label | None = None


class PathFind(Command, frozen=True, kw_only=True, tag="path.find"):
    """The paths in a workspace that have the letters of `query` in order, best first."""

    query: Annotated[str, Meta(max_length=256)] = ""
    session_id: Name | None = None
    workspace: Label | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20


class PathList(Command, frozen=True, kw_only=True, tag="path.list"):
    """The folders in a folder, by default in the workspace that a new session would get."""

    path: Label | None = None


class UsageQuery(Command, frozen=True, kw_only=True, tag="usage.query"):
    """Sums over requests. Days are the machine's local ones, and both ends count."""

    group_by: list[Literal["day", "provider", "model", "workspace", "session"]] = []
    since: date | None = None
    until: date | None = None
    workspace: Label | None = None
    session_id: Name | None = None


class RunStart(Command, frozen=True, kw_only=True, tag="run.start"):
    """Start a run, or queue it behind the active one, and subscribe.

    With `ifBusy` set to `steer`, it steers the active run if that can take it.
    """

    text: str
    session_id: Name | None = None
    attachments: Annotated[list[Attachment | Label], Meta(max_length=20)] = []
    output_schema: dict[str, Any] | None = None
    budget: SessionBudget = SessionBudget()
    key: Name | None = None
    if_busy: Literal["queue", "steer"] = "queue"


class RunRetry(Command, frozen=True, kw_only=True, tag="run.retry"):
    """Go on from a failed, incomplete or interrupted run, or at once resend the request that a run is waiting on."""

    session_id: Name
    key: Name | None = None


class RunSteer(Command, frozen=True, kw_only=True, tag="run.steer"):
    """Add text to the run's next model request."""

    run_id: Name
    text: str
    key: Name | None = None


class SteerWithdraw(Command, frozen=True, kw_only=True, tag="steer.withdraw"):
    """Take back a steer that has not been delivered."""

    steer_id: Name


class PromptRecall(Command, frozen=True, kw_only=True, tag="prompt.recall"):
    """Learn whether the `run.start` or `tool.call` with this key has arrived. If not, it is refused from now on."""

    session_id: Name
    key: Name


class RunCancel(Command, frozen=True, kw_only=True, tag="run.cancel"):
    """Stop a run, or withdraw a queued one. Without either id it means the connection's last session."""

    run_id: Name | None = None
    session_id: Name | None = None


class ApprovalRespond(Command, frozen=True, kw_only=True, tag="approval.respond"):
    """Answer a pending approval. The `note` of a denial goes to the model.

    With `wider`, the approval's `wider` grants are stored in place of its exact ones.
    """

    approval_id: Name
    allow: bool
    scope: Scope = "once"
    wider: bool = False
    note: Label | None = None


class QuestionRespond(Command, frozen=True, kw_only=True, tag="question.respond"):
    """Answer a pending question. Without an `answer` it is dismissed."""

    question_id: Name
    answer: Annotated[str, Meta(max_length=20_000)] | None = None


class GrantList(Command, frozen=True, kw_only=True, tag="grant.list"):
    """Every grant, or those of a workspace, or those in force in a session."""

    workspace: Label | None = None
    session_id: Name | None = None
    cursor: Count | None = None


class GrantRevoke(Command, frozen=True, kw_only=True, tag="grant.revoke"):
    """The next such call asks again, in every process."""

    grant_id: Name


class TrustList(Command, frozen=True, kw_only=True, tag="trust.list"):
    """The MCP servers, hooks and plugins that a project defines. With `sessionId`, as that session would run them."""

    workspace: Label | None = None
    session_id: Name | None = None
    cursor: Count | None = None


class TrustAccept(Command, frozen=True, kw_only=True, tag="trust.accept"):
    """Accepts all of `digests`, or none if one of them is no longer what the project defines."""

    digests: list[Name]
    workspace: Label | None = None
    session_id: Name | None = None


class TrustRevoke(Command, frozen=True, kw_only=True, tag="trust.revoke"):
    """Without `digests`, all that was ever accepted for the project."""

    digests: list[Name] | None = None
    workspace: Label | None = None
    session_id: Name | None = None


class JobStop(Command, frozen=True, kw_only=True, tag="job.stop"):
    """End a background command and all that it started."""

    job_id: Name


class HostCall(Command, frozen=True, kw_only=True, tag="tool.call"):
    """Run one tool as a run of its own, through the same policy as the model's calls.

    Give either a `name` and its `input`, or a shell `command`.
    """

    name: Name | None = None
    input: dict[str, Any] = {}
    command: str | None = None
    session_id: Name | None = None
    key: Name | None = None


class ToolRespond(Command, frozen=True, kw_only=True, tag="tool.respond"):
    """The result of a running call of a host's tool. The first answer wins."""

    tool_id: Name
    output: str = ""
    failed: bool = False
    images: Annotated[list[bytes], Meta(max_length=20)] = []


class ToolResolve(Command, frozen=True, kw_only=True, tag="tool.resolve"):
    """A person's verdict on an `unknown` call."""

    tool_id: Name
    happened: bool


class ArtifactRead(Command, frozen=True, kw_only=True, tag="artifact.read"):
    """One page of an artifact. `offset` and `length` count bytes."""

    artifact_id: Name
    offset: Count = 0
    length: PageSize = ARTIFACT_PAGE_BYTES
    encoding: Literal["utf-8", "base64"] = "utf-8"


class KeySet(Command, frozen=True, kw_only=True, tag="key.set"):
    """Use this API key from now on. Without `persist` it lasts only as long as the process."""

    provider: Name
    key: str
    persist: bool = True


class KeyDelete(Command, frozen=True, kw_only=True, tag="key.delete"):
    """Forget the supplied key and the stored one."""

    provider: Name


class KeyList(Command, frozen=True, kw_only=True, tag="key.list"):
    """Where each provider's key comes from. It never touches the keyring."""


class SettingsGet(Command, frozen=True, kw_only=True, tag="settings.get"):
    """The user's settings. With `workspace`, `effective` is as that project tightens them."""

    workspace: Label | None = None


class SettingsSave(Command, frozen=True, kw_only=True, tag="settings.save"):
    """Change `config.toml`. `settings` is a merge patch in the file's own names: null removes a key."""

    settings: dict[str, Any]


class SpeechStart(Command, frozen=True, kw_only=True, tag="speech.start"):
    """Begin a dictation. With `sampleRate`, a host's audio is raw mono 16-bit samples, and otherwise an audio file."""

    source: Literal["microphone", "file", "host"] | None = None
    path: Label | None = None
    sample_rate: Annotated[int, Meta(ge=8000, le=192_000)] | None = None
    language: Name | None = None


class SpeechAudio(Command, frozen=True, kw_only=True, tag="speech.audio"):
    """The next piece of a host's audio."""

    data: bytes
    speech_id: Name | None = None


class SpeechStop(Command, frozen=True, kw_only=True, tag="speech.stop"):
    """End the recording, and transcribe it."""

    speech_id: Name | None = None


class SpeechCancel(Command, frozen=True, kw_only=True, tag="speech.cancel"):
    """End the dictation with no transcript."""

    speech_id: Name | None = None


class UpdateCheck(Command, frozen=True, kw_only=True, tag="update.check"):
    """Read the configured manifest. Nothing is installed."""


class DaemonStatus(Command, frozen=True, kw_only=True, tag="daemon.status"):
    """Which daemon this is, and how busy."""


class DaemonListen(Command, frozen=True, kw_only=True, tag="daemon.listen"):
    """Serve paired devices over HTTP, until the daemon stops."""

    address: Name | None = None
    cert_file: Label | None = None
    key_file: Label | None = None
    names: Annotated[list[Name], Meta(max_length=64)] = []


class DevicePair(Command, frozen=True, kw_only=True, tag="device.pair"):
    """Make a code that one device can soon exchange for a token.

    With `inherit`, the device has this host's directory and variables until the daemon stops.
    """

    admin: bool = False
    inherit: bool = False
    name: Name | None = None


class DeviceList(Command, frozen=True, kw_only=True, tag="device.list"):
    """The paired devices."""


class DeviceRevoke(Command, frozen=True, kw_only=True, tag="device.revoke"):
    """Forget a device's token, and end its streams."""

    device_id: Name


COMMANDS: dict[str, type[Command]] = {str(kind.__struct_config__.tag): kind for kind in Command.__subclasses__()}


class Envelope(Struct, frozen=True):
    """Just enough of a command to find its type, and to address an error."""

    op: msgspec.Raw = msgspec.Raw(b"null")
    id: CommandId = None


def stated_fields(command: Command) -> dict[str, Any]:
    """Without its id and its defaults, so that they stay the same when an upgrade gives the command more fields."""
    return {
        field.encode_name: value
        for field in msgspec.structs.fields(command)
        if field.name != "id"
        and (value := getattr(command, field.name))
        != (field.default_factory() if callable(field.default_factory) else field.default)
    }
