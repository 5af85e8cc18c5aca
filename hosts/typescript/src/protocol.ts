// Generated from protocol/schema.json by `npm run generate`.

export type Command =
  | Bootstrap
  | Shutdown
  | SessionNew
  | SessionOpen
  | SessionHistory
  | SessionList
  | SessionUpdate
  | SessionWatch
  | SessionClose
  | SessionFork
  | SessionRewind
  | SessionDiff
  | SessionExport
  | SessionImport
  | SessionDelete
  | SessionPrune
  | SessionCompact
  | RecordDrop
  | ModelList
  | ProviderSave
  | ProviderRemove
  | CommandList
  | McpList
  | SessionContext
  | SetupList
  | PathFind
  | PathList
  | UsageQuery
  | RunStart
  | RunRetry
  | RunSteer
  | SteerWithdraw
  | PromptRecall
  | RunCancel
  | ApprovalRespond
  | QuestionRespond
  | GrantList
  | GrantRevoke
  | TrustList
  | TrustAccept
  | TrustRevoke
  | JobStop
  | HostCall
  | ToolRespond
  | ToolResolve
  | ArtifactRead
  | KeySet
  | KeyDelete
  | KeyList
  | SettingsGet
  | SettingsSave
  | SpeechStart
  | SpeechAudio
  | SpeechStop
  | SpeechCancel
  | UpdateCheck
  | DaemonStatus
  | DaemonListen
  | DevicePair
  | DeviceList
  | DeviceRevoke;
export type Output =
  | Reply
  | ErrorLine
  | Delta
  | SpeechState
  | SpeechPartial
  | SpeechFinal
  | SpeechError
  | Session
  | Run
  | Message
  | ToolCall
  | Steer
  | Approval
  | Question
  | Plan
  | Job
  | Notice
  | Rewind;

/**
 * Optional. A host that sets `attended` to false cannot answer approvals, so they are denied at once.
 *
 * `language` is a tag such as `zh-CN`, for the sentences that people read. The user's `language` setting comes first.
 */
export interface Bootstrap {
  op: "bootstrap";
  id?: string | number | null;
  protocol?: number;
  client?:
    | string
    | {
        [k: string]: unknown;
      }
    | null;
  attended?: boolean;
  language?: string | null;
}
/**
 * Cancel every run, save and exit. Under the daemon, only close this connection.
 */
export interface Shutdown {
  op: "shutdown";
  id?: string | number | null;
}
/**
 * Create a session and subscribe to it.
 */
export interface SessionNew {
  op: "session.new";
  id?: string | number | null;
  workspace?: string | null;
  model?: string | null;
  mode?: ("ask" | "auto" | "full" | "plan") | null;
  reasoning?: ("high" | "low" | "max" | "medium" | "off") | null;
  title?: string;
  key?: string | null;
  instructions?: string;
  tools?: (string | ToolDeclaration)[] | null;
  rules?: SessionRules;
  env?: {
    [k: string]: string;
  };
  mcpServers?: {
    [k: string]: {
      [k: string]: unknown;
    };
  };
  /**
   * @maxItems 64
   */
  extraDirs?: string[];
  worktree?: boolean;
  budget?: SessionBudget;
  replaces?: string | null;
}
/**
 * A tool that the host answers. It runs unasked, unless it has `ask`, or lacks `readOnly` in plan mode.
 */
export interface ToolDeclaration {
  name: string;
  description?: string;
  parameters?: {
    [k: string]: unknown;
  };
  ask?: boolean;
  readOnly?: boolean;
}
/**
 * Like `[rules]` in the settings, to which they are added.
 */
export interface SessionRules {
  allow?: Patterns;
  ask?: Patterns;
  deny?: Patterns;
}
export interface Patterns {
  command?: string[];
  read?: string[];
  write?: string[];
  fetch?: string[];
  tool?: string[];
}
/**
 * For each run. `cost` is in US dollars. Where the settings have a limit too, the lower one holds.
 */
export interface SessionBudget {
  rounds?: number | null;
  tokens?: number | null;
  cost?: number | null;
  seconds?: number | null;
}
/**
 * Send the newest `limit` records, or all that changed after the `seq` in `after`, and subscribe.
 */
export interface SessionOpen {
  op: "session.open";
  id?: string | number | null;
  sessionId: string;
  after?: number | null;
  limit?: number;
}
/**
 * Send the `limit` records that come just before the `pos` in `before`.
 */
export interface SessionHistory {
  op: "session.history";
  id?: string | number | null;
  sessionId: string;
  before?: number | null;
  limit?: number;
}
/**
 * Sessions, most recently changed first; with a `query`, those that match, by their newest match.
 */
export interface SessionList {
  op: "session.list";
  id?: string | number | null;
  workspace?: string | null;
  query?: string;
  limit?: number;
  cursor?: string | null;
}
/**
 * Change the fields that are given. A run under way takes up a mode at its next call, and keeps its model.
 */
export interface SessionUpdate {
  op: "session.update";
  id?: string | number | null;
  sessionId: string;
  title?: string | null;
  model?: string | null;
  mode?: ("ask" | "auto" | "full" | "plan") | null;
  reasoning?: ("high" | "low" | "max" | "medium" | "off") | "default" | null;
  workspace?: string | null;
  env?: {
    [k: string]: string;
  } | null;
  mcpServers?: {
    [k: string]: {
      [k: string]: unknown;
    };
  } | null;
  tools?: (string | ToolDeclaration)[] | null;
  rules?: SessionRules | null;
}
/**
 * From now on, send the session record of every session as it changes.
 *
 * With `deletedSince`, in milliseconds since 1970, first send the last record of each that was deleted since then.
 */
export interface SessionWatch {
  op: "session.watch";
  id?: string | number | null;
  deletedSince?: number | null;
}
/**
 * Stop sending this session's records. Its runs go on.
 */
export interface SessionClose {
  op: "session.close";
  id?: string | number | null;
  sessionId: string;
}
/**
 * Copy a session up to the end of a run, or with `before` up to its start. The default is every ended run.
 */
export interface SessionFork {
  op: "session.fork";
  id?: string | number | null;
  sessionId: string;
  runId?: string | null;
  before?: boolean;
  title?: string | null;
}
/**
 * Take the files, the chat or both back to just before a run. The default is the last one.
 *
 * `paths` limits it to those files and folders. `chat` is true unless it is stated or `paths` is given.
 * Uncertain files are kept unless `paths` names them or `all` is true. `expect` is a preview's `token`.
 */
export interface SessionRewind {
  op: "session.rewind";
  id?: string | number | null;
  sessionId: string;
  runId?: string | null;
  files?: boolean;
  chat?: boolean | null;
  preview?: boolean;
  paths?: string[] | null;
  all?: boolean;
  expect?: string | null;
}
/**
 * The files that a session has changed, from its start or from just before a run.
 *
 * `path` limits it to one file or folder. If the reply has `more`, pass its last file's path as `after`.
 */
export interface SessionDiff {
  op: "session.diff";
  id?: string | number | null;
  sessionId: string;
  runId?: string | null;
  path?: string | null;
  after?: string | null;
}
/**
 * A session as a page to read, or as JSONL for `session.import`.
 */
export interface SessionExport {
  op: "session.export";
  id?: string | number | null;
  sessionId: string;
  format?: "jsonl" | "markdown";
}
/**
 * Make a new session from a JSONL export, given as a file's `path` or as `text`.
 */
export interface SessionImport {
  op: "session.import";
  id?: string | number | null;
  path?: string | null;
  text?: string | null;
  workspace?: string | null;
}
/**
 * Delete a session and its artifacts for good.
 */
export interface SessionDelete {
  op: "session.delete";
  id?: string | number | null;
  sessionId: string;
}
/**
 * Delete the idle sessions that have not changed for so many days.
 */
export interface SessionPrune {
  op: "session.prune";
  id?: string | number | null;
  olderThanDays: number;
  workspace?: string | null;
  dryRun?: boolean;
}
/**
 * Summarise the session for the model, in a run of its own. The transcript stays whole.
 */
export interface SessionCompact {
  op: "session.compact";
  id?: string | number | null;
  sessionId: string;
  key?: string | null;
}
/**
 * Leave a message, a call or a summary out of every later request.
 */
export interface RecordDrop {
  op: "record.drop";
  id?: string | number | null;
  recordId: string;
}
/**
 * Ask a provider for its models. Without one, list the providers, which needs no network.
 *
 * `baseUrl`, `wire` and `key` are tried in place of the provider's own, and are not stored.
 */
export interface ModelList {
  op: "model.list";
  id?: string | number | null;
  provider?: string | null;
  baseUrl?: string | null;
  wire?: string | null;
  key?: string | null;
}
/**
 * Add a provider, or change one. Moving it to another server deletes the key that it had.
 */
export interface ProviderSave {
  op: "provider.save";
  id?: string | number | null;
  provider: string;
  baseUrl?: string | null;
  wire?: string | null;
  key?: string | null;
}
/**
 * Delete a provider's key and settings, and the default model if it is one of its own.
 */
export interface ProviderRemove {
  op: "provider.remove";
  id?: string | number | null;
  provider: string;
}
/**
 * What a prompt of the form `/name` can call for, in a session or else in a workspace.
 *
 * With `name`, it lists only what `/name` would call for, and fails with `not_found` if nothing usable would be.
 */
export interface CommandList {
  op: "command.list";
  id?: string | number | null;
  sessionId?: string | null;
  workspace?: string | null;
  name?: string | null;
}
/**
 * Start the MCP servers of a session or a workspace, as a run would, and tell how each is doing.
 */
export interface McpList {
  op: "mcp.list";
  id?: string | number | null;
  sessionId?: string | null;
  workspace?: string | null;
}
/**
 * What fills the model's window, in a session or else in a new one in a workspace.
 */
export interface SessionContext {
  op: "session.context";
  id?: string | number | null;
  sessionId?: string | null;
  workspace?: string | null;
  model?: string | null;
}
/**
 * The files that set Yuuki or another agent up in a session or a workspace, and what of each is in force.
 */
export interface SetupList {
  op: "setup.list";
  id?: string | number | null;
  sessionId?: string | null;
  workspace?: string | null;
}
/**
 * The paths in a workspace that have the letters of `query` in order, best first.
 */
export interface PathFind {
  op: "path.find";
  id?: string | number | null;
  query?: string;
  sessionId?: string | null;
  workspace?: string | null;
  limit?: number;
}
/**
 * The folders in a folder, by default in the workspace that a new session would get.
 */
export interface PathList {
  op: "path.list";
  id?: string | number | null;
  path?: string | null;
}
/**
 * Sums over requests. Days are the machine's local ones, and both ends count.
 */
export interface UsageQuery {
  op: "usage.query";
  id?: string | number | null;
  groupBy?: ("day" | "model" | "provider" | "session" | "workspace")[];
  since?: string | null;
  until?: string | null;
  workspace?: string | null;
  sessionId?: string | null;
}
/**
 * Start a run, or queue it behind the active one, and subscribe.
 *
 * With `ifBusy` set to `steer`, it steers the active run if that can take it.
 */
export interface RunStart {
  op: "run.start";
  id?: string | number | null;
  text: string;
  sessionId?: string | null;
  /**
   * @maxItems 20
   */
  attachments?: (string | Attachment)[];
  outputSchema?: {
    [k: string]: unknown;
  } | null;
  budget?: SessionBudget;
  key?: string | null;
  ifBusy?: "queue" | "steer";
}
/**
 * An image or a UTF-8 text, as a file's `path`, as `data` in base64, or as an earlier one's `artifactId`.
 */
export interface Attachment {
  path?: string | null;
  data?: string | null;
  artifactId?: string | null;
  name?: string | null;
  mediaType?: string | null;
}
/**
 * Go on from a failed, incomplete or interrupted run, or at once resend the request that a run is waiting on.
 */
export interface RunRetry {
  op: "run.retry";
  id?: string | number | null;
  sessionId: string;
  key?: string | null;
}
/**
 * Add text to the run's next model request.
 */
export interface RunSteer {
  op: "run.steer";
  id?: string | number | null;
  runId: string;
  text: string;
  key?: string | null;
}
/**
 * Take back a steer that has not been delivered.
 */
export interface SteerWithdraw {
  op: "steer.withdraw";
  id?: string | number | null;
  steerId: string;
}
/**
 * Learn whether the `run.start` or `tool.call` with this key has arrived. If not, it is refused from now on.
 */
export interface PromptRecall {
  op: "prompt.recall";
  id?: string | number | null;
  sessionId: string;
  key: string;
}
/**
 * Stop a run, or withdraw a queued one. Without either id it means the connection's last session.
 */
export interface RunCancel {
  op: "run.cancel";
  id?: string | number | null;
  runId?: string | null;
  sessionId?: string | null;
}
/**
 * Answer a pending approval. The `note` of a denial goes to the model.
 *
 * With `wider`, the approval's `wider` grants are stored in place of its exact ones.
 */
export interface ApprovalRespond {
  op: "approval.respond";
  id?: string | number | null;
  approvalId: string;
  allow: boolean;
  scope?: "once" | "project" | "session" | "user";
  wider?: boolean;
  note?: string | null;
}
/**
 * Answer a pending question. Without an `answer` it is dismissed.
 */
export interface QuestionRespond {
  op: "question.respond";
  id?: string | number | null;
  questionId: string;
  answer?: string | null;
}
/**
 * Every grant, or those of a workspace, or those in force in a session.
 */
export interface GrantList {
  op: "grant.list";
  id?: string | number | null;
  workspace?: string | null;
  sessionId?: string | null;
  cursor?: number | null;
}
/**
 * The next such call asks again, in every process.
 */
export interface GrantRevoke {
  op: "grant.revoke";
  id?: string | number | null;
  grantId: string;
}
/**
 * The MCP servers, hooks and plugins that a project defines. With `sessionId`, as that session would run them.
 */
export interface TrustList {
  op: "trust.list";
  id?: string | number | null;
  workspace?: string | null;
  sessionId?: string | null;
  cursor?: number | null;
}
/**
 * Accepts all of `digests`, or none if one of them is no longer what the project defines.
 */
export interface TrustAccept {
  op: "trust.accept";
  id?: string | number | null;
  digests: string[];
  workspace?: string | null;
  sessionId?: string | null;
}
/**
 * Without `digests`, all that was ever accepted for the project.
 */
export interface TrustRevoke {
  op: "trust.revoke";
  id?: string | number | null;
  digests?: string[] | null;
  workspace?: string | null;
  sessionId?: string | null;
}
/**
 * End a background command and all that it started.
 */
export interface JobStop {
  op: "job.stop";
  id?: string | number | null;
  jobId: string;
}
/**
 * Run one tool as a run of its own, through the same policy as the model's calls.
 *
 * Give either a `name` and its `input`, or a shell `command`.
 */
export interface HostCall {
  op: "tool.call";
  id?: string | number | null;
  name?: string | null;
  input?: {
    [k: string]: unknown;
  };
  command?: string | null;
  sessionId?: string | null;
  key?: string | null;
}
/**
 * The result of a running call of a host's tool. The first answer wins.
 */
export interface ToolRespond {
  op: "tool.respond";
  id?: string | number | null;
  toolId: string;
  output?: string;
  failed?: boolean;
  /**
   * @maxItems 20
   */
  images?: string[];
}
/**
 * A person's verdict on an `unknown` call.
 */
export interface ToolResolve {
  op: "tool.resolve";
  id?: string | number | null;
  toolId: string;
  happened: boolean;
}
/**
 * One page of an artifact. `offset` and `length` count bytes.
 */
export interface ArtifactRead {
  op: "artifact.read";
  id?: string | number | null;
  artifactId: string;
  offset?: number;
  length?: number;
  encoding?: "base64" | "utf-8";
}
/**
 * Use this API key from now on. Without `persist` it lasts only as long as the process.
 */
export interface KeySet {
  op: "key.set";
  id?: string | number | null;
  provider: string;
  key: string;
  persist?: boolean;
}
/**
 * Forget the supplied key and the stored one.
 */
export interface KeyDelete {
  op: "key.delete";
  id?: string | number | null;
  provider: string;
}
/**
 * Where each provider's key comes from. It never touches the keyring.
 */
export interface KeyList {
  op: "key.list";
  id?: string | number | null;
}
/**
 * The user's settings. With `workspace`, `effective` is as that project tightens them.
 */
export interface SettingsGet {
  op: "settings.get";
  id?: string | number | null;
  workspace?: string | null;
}
/**
 * Change `config.toml`. `settings` is a merge patch in the file's own names: null removes a key.
 */
export interface SettingsSave {
  op: "settings.save";
  id?: string | number | null;
  settings: {
    [k: string]: unknown;
  };
}
/**
 * Begin a dictation. With `sampleRate`, a host's audio is raw mono 16-bit samples, and otherwise an audio file.
 */
export interface SpeechStart {
  op: "speech.start";
  id?: string | number | null;
  source?: ("file" | "host" | "microphone") | null;
  path?: string | null;
  sampleRate?: number | null;
  language?: string | null;
}
/**
 * The next piece of a host's audio.
 */
export interface SpeechAudio {
  op: "speech.audio";
  id?: string | number | null;
  data: string;
  speechId?: string | null;
}
/**
 * End the recording, and transcribe it.
 */
export interface SpeechStop {
  op: "speech.stop";
  id?: string | number | null;
  speechId?: string | null;
}
/**
 * End the dictation with no transcript.
 */
export interface SpeechCancel {
  op: "speech.cancel";
  id?: string | number | null;
  speechId?: string | null;
}
/**
 * Read the configured manifest. Nothing is installed.
 */
export interface UpdateCheck {
  op: "update.check";
  id?: string | number | null;
}
/**
 * Which daemon this is, and how busy.
 */
export interface DaemonStatus {
  op: "daemon.status";
  id?: string | number | null;
}
/**
 * Serve paired devices over HTTP, until the daemon stops.
 */
export interface DaemonListen {
  op: "daemon.listen";
  id?: string | number | null;
  address?: string | null;
  certFile?: string | null;
  keyFile?: string | null;
  /**
   * @maxItems 64
   */
  names?: string[];
}
/**
 * Make a code that one device can soon exchange for a token.
 *
 * With `inherit`, the device has this host's directory and variables until the daemon stops.
 */
export interface DevicePair {
  op: "device.pair";
  id?: string | number | null;
  admin?: boolean;
  inherit?: boolean;
  name?: string | null;
}
/**
 * The paired devices.
 */
export interface DeviceList {
  op: "device.list";
  id?: string | number | null;
}
/**
 * Forget a device's token, and end its streams.
 */
export interface DeviceRevoke {
  op: "device.revoke";
  id?: string | number | null;
  deviceId: string;
}
/**
 * The command was accepted and stored; its work may still go on.
 */
export interface Reply {
  type: "reply";
  id: string | number | null;
  result: unknown;
}
/**
 * The command was refused. With a `sessionId` it answers no command: that session could not be saved.
 */
export interface ErrorLine {
  type: "error";
  id: string | number | null;
  code: string;
  message: string;
  sessionId?: string | null;
}
/**
 * Appends `text` to one field of a record that was already sent.
 */
export interface Delta {
  type: "delta";
  id: string;
  sessionId: string;
  field: "output" | "reasoning" | "text" | (string & {});
  text: string;
}
/**
 * `idle` is a dictation's last line.
 */
export interface SpeechState {
  type: "speech.state";
  state: "idle" | "loading" | "recording" | "starting" | "transcribing" | (string & {});
  text?: string | null;
  speechId?: string;
}
/**
 * All the text so far.
 */
export interface SpeechPartial {
  type: "speech.partial";
  text: string;
  speechId?: string;
}
export interface SpeechFinal {
  type: "speech.final";
  text: string;
  language?: string | null;
  speechId?: string;
}
export interface SpeechError {
  type: "speech.error";
  code: string;
  message: string;
  speechId?: string;
}
/**
 * A conversation in one workspace. Its `times` are `created` and `updated`.
 */
export interface Session {
  type: "session";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  title: string;
  workspace: string;
  model: string | null;
  mode: "ask" | "auto" | "full" | "plan" | (string & {});
  activity: "idle" | "running" | "waiting" | (string & {});
  parentId?: string | null;
  parentToolId?: string | null;
  jobs?: number;
  context?: ContextFill | null;
  usage?: Usage | null;
  worktree?: Worktree | null;
  reasoning?: "high" | "low" | "max" | "medium" | "off" | (string & {}) | null;
  spent?: string;
}
/**
 * `field` holds only part of its `bytes`; the artifact holds the rest. `also` lists the other cut fields.
 */
export interface Cut {
  field: string;
  bytes: number;
  artifactId: string | null;
  also?: Cut[];
}
/**
 * The size of the last request and its answer, as reported, and the model's window if known.
 */
export interface ContextFill {
  tokens: number;
  window: number | null;
  estimated?: boolean;
}
/**
 * Sums of what was reported; null is "not reported", never zero.
 *
 * `unreported` counts silent requests. `unpriced` counts those, and any others, that `cost` leaves out.
 */
export interface Usage {
  input?: number | null;
  output?: number | null;
  cachedInput?: number | null;
  reasoning?: number | null;
  cost?: number | null;
  unreported?: number;
  unpriced?: number;
}
/**
 * A session's own checkout at `path`, made for the workspace `origin`, on a `branch` from the commit `base`.
 */
export interface Worktree {
  origin: string;
  path: string;
  branch: string;
  base: string;
}
/**
 * The work on one prompt. It ends exactly once.
 */
export interface Run {
  type: "run";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  status:
    | "cancelled"
    | "cancelling"
    | "completed"
    | "failed"
    | "incomplete"
    | "interrupted"
    | "queued"
    | "running"
    | "waiting"
    | (string & {});
  text: string;
  kind?: "compaction" | "prompt" | "rewind" | "tool" | (string & {});
  reason?:
    | "budget"
    | "content_filter"
    | "handed_back"
    | "length"
    | "max_rounds"
    | "no_answer"
    | "repeating"
    | "timeout"
    | "withdrawn"
    | (string & {})
    | null;
  error?: Failure | null;
  usage?: Usage | null;
  blocked?: Blocked[];
  targetId?: string | null;
  copyOf?: string | null;
  output?: string | null;
  changes?: ChangeCounts | null;
  key?: string | null;
  attachments?: Attached[];
  retryOf?: string | null;
  structured?: boolean;
  answer?: string | null;
  ending?: string | null;
  retryable?: boolean;
  language?: string | null;
  spent?: string;
}
export interface Failure {
  code: string;
  message: string;
}
/**
 * A call that was denied because nobody could approve it, and the setting that would allow it.
 *
 * With `part`, the call ran and only that was refused.
 */
export interface Blocked {
  toolId: string;
  name: string;
  rule: string;
  part?: string | null;
}
/**
 * How many files a run changed, and how many lines of text it added and removed in them.
 */
export interface ChangeCounts {
  files: number;
  added: number;
  removed: number;
}
/**
 * A file that came with a prompt. Its artifact can be read, or attached to another prompt.
 */
export interface Attached {
  name: string;
  mediaType: string;
  bytes: number;
  artifactId?: string | null;
}
/**
 * A prompt, or one response of the model. `partial` means that the model did not finish it.
 */
export interface Message {
  type: "message";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  runId: string;
  role: "assistant" | "user" | (string & {});
  status: "complete" | "partial" | "streaming" | (string & {});
  text: string;
  reasoning: string;
  attachments?: Attached[];
  refusal?: string | null;
  model?: string | null;
  usage?: Usage | null;
}
/**
 * One attempt at a call. `unknown` means that it started and its effect cannot be confirmed.
 */
export interface ToolCall {
  type: "tool";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  runId: string;
  name: string;
  status:
    | "cancelled"
    | "denied"
    | "failed"
    | "not_run"
    | "pending"
    | "running"
    | "succeeded"
    | "unknown"
    | "waiting"
    | (string & {});
  input: {
    [k: string]: unknown;
  } | null;
  output: string;
  display?:
    | (
        | DiffDisplay
        | CommandDisplay
        | MatchesDisplay
        | FilesDisplay
        | ExcerptDisplay
        | InfoDisplay
        | ImageDisplay
        | PlanDisplay
        | AgentsDisplay
      )
    | null;
  resolution?: Resolution | null;
  answeredBy?: "host" | null;
  title?: string;
  ending?: string | null;
  outcome?: string;
}
/**
 * A change to one file, or the changes to the files in a folder, as a unified diff.
 *
 * `withheld` says that the file's present content may not be shown, so the diff holds only the call's own text.
 */
export interface DiffDisplay {
  kind: "diff";
  path: string;
  diff: string;
  added: number;
  removed: number;
  created?: boolean;
  withheld?: boolean;
}
/**
 * A shell command. `exitCode` is absent unless it ended by itself; it is 128 + N after signal N.
 */
export interface CommandDisplay {
  kind: "command";
  command: string;
  exitCode?: number | null;
  timedOut?: boolean;
  sandboxed?: boolean;
}
/**
 * Lines that a search found. `more` says that these are not all.
 */
export interface MatchesDisplay {
  kind: "matches";
  pattern: string;
  matches: Match[];
  more?: boolean;
}
export interface Match {
  path: string;
  line: number;
  text: string;
}
/**
 * Names under `path`; those of folders end in a slash. `more` says that these are not all.
 */
export interface FilesDisplay {
  kind: "files";
  path: string;
  entries: string[];
  more?: boolean;
}
/**
 * The lines of a file that the call's output holds. `more` says that the file goes on.
 */
export interface ExcerptDisplay {
  kind: "excerpt";
  path: string;
  firstLine: number;
  lastLine: number;
  more?: boolean;
}
/**
 * Facts about a path. `modified` is in milliseconds since 1970.
 */
export interface InfoDisplay {
  kind: "info";
  path: string;
  fileType: "directory" | "file" | "other" | (string & {});
  size: number;
  modified: number;
}
/**
 * An image as the model got it. Read the artifact as base64.
 */
export interface ImageDisplay {
  kind: "image";
  path: string;
  artifactId: string;
  mediaType: string;
  width: number;
  height: number;
}
export interface PlanDisplay {
  kind: "plan";
  items: PlanItem[];
}
export interface PlanItem {
  text: string;
  status?: "done" | "in_progress" | "pending" | (string & {});
}
/**
 * The sub-agents that a call has started. Open a session to see its work.
 */
export interface AgentsDisplay {
  kind: "agents";
  agents: Agent[];
}
/**
 * `status` is `running`, or how its run ended. `branch` is that of its own worktree.
 *
 * `name` is that of a named sub-agent, and its `title` begins with it.
 */
export interface Agent {
  sessionId: string;
  runId: string;
  title: string;
  status: string;
  branch?: string | null;
  name?: string | null;
}
/**
 * A person's verdict on a call whose outcome is unknown.
 */
export interface Resolution {
  happened: boolean;
}
/**
 * Text for a run's next model request. It becomes the message `messageId` only when it is delivered.
 */
export interface Steer {
  type: "steer";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  runId: string;
  status: "delivered" | "handed_back" | "pending" | "withdrawn" | (string & {});
  text: string;
  messageId?: string | null;
  key?: string | null;
}
/**
 * A question about one call. `scopes` says what each answer on offer would grant.
 *
 * `wider` would also cover calls like this one. `widened` says that the answer stored those in place of `grants`.
 */
export interface Approval {
  type: "approval";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  runId: string;
  toolId: string;
  status: "allowed" | "denied" | "expired" | "pending" | "withdrawn" | (string & {});
  reason: string;
  scopes: {
    [k: string]: string;
  };
  command?: string | null;
  path?: string | null;
  diff?: string | null;
  url?: string | null;
  text?: string | null;
  access?: Access | null;
  grants?: Grant[];
  wider?: Grant[];
  sandboxed?: boolean;
  leavesSandbox?: boolean;
  risk?: Risk | null;
  scope?: "once" | "project" | "session" | "user" | (string & {}) | null;
  widened?: boolean;
  note?: string | null;
  unattended?: boolean;
  childId?: string | null;
  adminOnly?: boolean;
  kind?: "change" | "command" | "connection" | "fetch" | "path" | "plan" | "tool" | (string & {}) | null;
  words?: ApprovalWords | null;
  ending?: string | null;
  title?: string;
  shown?: Shown | null;
}
/**
 * What a command asks for beyond what the sandbox gives every command.
 */
export interface Access {
  hosts?: string[];
  read?: string[];
  write?: string[];
}
/**
 * Leave to do one sort of thing without asking. It is written like the rule of the same `kind`.
 */
export interface Grant {
  kind: string;
  pattern: string;
}
/**
 * A model's rating of a command: `low`, `medium`, `high`, or `unknown` if the review failed.
 */
export interface Risk {
  model: string;
  level: string;
  reason: string;
  usage: Usage;
}
/**
 * An approval's fields of the same names, ready to show. `place` says where a command would run.
 */
export interface ApprovalWords {
  grants?: string;
  wider?: string;
  access?: string[];
  place?: string;
  risk?: string;
}
/**
 * Those fields of an approval or a question that have hidden characters, with these spelled out.
 */
export interface Shown {
  reason?: string | null;
  command?: string | null;
  path?: string | null;
  diff?: string | null;
  url?: string | null;
  text?: string | null;
  choices?: string[] | null;
  scopes?: {
    [k: string]: string;
  } | null;
  access?: Access | null;
  grants?: Grant[] | null;
  wider?: Grant[] | null;
  risk?: Risk | null;
}
/**
 * The model asks the user. The answer may be one of the `choices` or any other text.
 */
export interface Question {
  type: "question";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  runId: string;
  toolId: string | null;
  status: "answered" | "dismissed" | "expired" | "pending" | "withdrawn" | (string & {});
  text: string;
  choices: string[];
  answer?: string | null;
  unattended?: boolean;
  childId?: string | null;
  title?: string;
  shown?: Shown | null;
}
/**
 * A run's to-do list. It is sent again whenever it changes.
 */
export interface Plan {
  type: "plan";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  runId: string;
  items: PlanItem[];
}
/**
 * A background command, which outlives its call and its run.
 */
export interface Job {
  type: "job";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  runId: string;
  toolId: string;
  status: "exited" | "interrupted" | "running" | "stopped" | (string & {});
  command: string;
  output: string;
  exitCode?: number | null;
}
/**
 * Something that a person should know. One that reports progress is sent again as it advances.
 */
export interface Notice {
  type: "notice";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  kind:
    | "budget"
    | "compaction"
    | "context"
    | "extension"
    | "hook"
    | "model"
    | "output"
    | "progress"
    | "retry"
    | "settings"
    | "silent"
    | "worktree"
    | (string & {});
  text: string;
  runId?: string | null;
  error?: Failure | null;
  summary?: string | null;
  attempt?: number | null;
  delay?: number | null;
  done?: number | null;
  total?: number | null;
}
/**
 * What a run of kind `rewind` has done, also if it was cut short. A `redo` takes back an undo.
 */
export interface Rewind {
  type: "rewind";
  id: string;
  sessionId: string;
  seq: number;
  pos: number;
  times?: {
    [k: string]: number;
  };
  removed?: "deleted" | "dropped" | "retried" | "rewound" | (string & {}) | null;
  cut?: Cut | null;
  runId: string;
  files: boolean;
  chat: boolean;
  outcome: FileReport;
  redo?: boolean;
}
/**
 * Paths in `conflicts` were also changed by someone else, and are kept. `omitted` counts what did not fit.
 *
 * Paths in `uncertain` changed while a command ran, but nothing shows that the command did it. They are kept too.
 */
export interface FileReport {
  restored: string[];
  removed: string[];
  conflicts: string[];
  notUndone: NotUndone[];
  omitted: number;
  uncertain?: string[];
}
/**
 * A file or a command whose changes a rewind leaves, wholly or in part.
 *
 * With `secret_needed`, `variables` names those that must have their earlier values for the file to be restored.
 */
export interface NotUndone {
  reason: string;
  path?: string | null;
  command?: string | null;
  variables?: string[] | null;
  why?: string;
}
export interface Accepted {}
/**
 * `capabilities` lists every `op` that this runtime answers.
 */
export interface Handshake {
  protocol: number;
  version: string;
  capabilities: string[];
  limits: {
    [k: string]: number;
  };
}
export interface SessionRef {
  sessionId: string;
}
/**
 * With `steerId`, the text has steered that run, and started none.
 */
export interface RunRef {
  sessionId: string;
  runId: string;
  steerId?: string | null;
}
/**
 * The run or steer that the prompt had already become. With null, it never will become one.
 */
export interface Recalled {
  recordId: string | null;
}
export interface SteerRef {
  steerId: string;
}
/**
 * If `more`, pass `before` to `session.history` for older records.
 */
export interface Page {
  before: number;
  more: boolean;
}
/**
 * `elsewhere` says that another process owns the session. `live` is always true: its changes are pushed too.
 */
export interface Opened {
  before: number;
  more: boolean;
  seq: number;
  live: boolean;
  elsewhere?: boolean;
}
/**
 * Session records. `cursor` is null on the last page. After a search, `hits` has one entry for each session.
 */
export interface Sessions {
  sessions: Session[];
  cursor: string | null;
  hits?: Hit[];
  damaged?: string[];
}
export interface Hit {
  sessionId: string;
  recordId: string;
  snippet: string;
}
export interface Grants {
  grants: StoredGrant[];
  cursor: number | null;
}
export interface StoredGrant {
  id: string;
  kind: string;
  pattern: string;
  scope: string;
  workspace: string;
  sessionId: string | null;
  created: number;
}
export interface TrustListing {
  project: string;
  definitions: ListedDefinition[];
  problems: string[];
  cursor: number | null;
}
/**
 * `definition` is JSON text. `digest` covers it and `fileCount` files, the first of which are in `files`.
 */
export interface ListedDefinition {
  kind: string;
  name: string;
  file: string;
  definition: string;
  files: string[];
  fileCount: number;
  digest: string;
  trusted: boolean;
  shown?: ShownDefinition | null;
}
/**
 * Those fields of a definition that have hidden characters, with these spelled out.
 */
export interface ShownDefinition {
  name?: string | null;
  file?: string | null;
  definition?: string | null;
  files?: string[] | null;
}
/**
 * Each of `problems` names something that is left out, and says why.
 */
export interface Palette {
  commands: ListedCommand[];
  problems: string[];
  more?: boolean;
}
/**
 * `kind` is `skill`, `command` or another source's word. `origin` is its file, or that source.
 */
export interface ListedCommand {
  name: string;
  kind: string;
  description: string;
  argumentHint: string;
  origin: string;
}
/**
 * `titles` has, by id, the sessions that the rows are grouped by, apart from deleted ones.
 */
export interface UsageReport {
  rows: UsageRow[];
  total: UsageRow;
  more: boolean;
  titles?: {
    [k: string]: string;
  };
}
/**
 * `unreported` requests gave no usage and `unpriced` ones have no known cost; the sums leave them out.
 */
export interface UsageRow {
  group: {
    [k: string]: string;
  };
  requests: number;
  input: number | null;
  output: number | null;
  cachedInput: number | null;
  reasoning: number | null;
  cost: number | null;
  unreported: number;
  unpriced: number;
}
/**
 * A small export is in `text`, and a large one in an artifact.
 */
export interface Exported {
  text: string | null;
  artifactId: string | null;
  bytes: number;
}
export interface Deleted {
  keptWorktrees?: KeptWorktree[];
}
/**
 * A worktree that outlives its session. `text` says where and why, and is fit to show.
 */
export interface KeptWorktree {
  path: string;
  branch: string;
  reason: "failed" | "ignored" | "in_use" | "uncommitted" | "unmerged" | (string & {});
  text: string;
}
/**
 * What was deleted, or in a dry run would be. `sessionIds` stops at 10,000.
 *
 * `keptOmitted` counts the kept worktrees that are not listed.
 */
export interface Pruned {
  sessionIds: string[];
  count: number;
  bytes: number;
  keptWorktrees?: KeptWorktree[];
  keptOmitted?: number;
}
/**
 * What was done, or in a preview would be. `rewindId` is the rewind's own run, and null in a preview.
 *
 * A preview's `token` can be sent as `expect`, so that the rewind does just what was shown.
 */
export interface Rewound {
  rewindId: string | null;
  targetId: string;
  restored: string[];
  removed: string[];
  conflicts: string[];
  notUndone: NotUndone[];
  omitted: number;
  recordsRemoved: number;
  recordsRestored: number;
  uncertain?: string[];
  token?: string | null;
  summary?: string | null;
}
/**
 * `files` is sorted by path. If `more`, pass the last path as `after`.
 *
 * `unlisted` names the first calls and paths whose changes are not known, and may be missing from `files`.
 * `targetId` is the run that the changes are counted from, and so the `runId` of a rewind that takes them back.
 */
export interface Changes {
  files: FileDiff[];
  more: boolean;
  unlisted?: NotUndone[];
  targetId?: string | null;
}
/**
 * `added` and `removed` count lines. `certain` is false if some of the change may be someone else's.
 *
 * With `conflict`, someone else's change cannot be told from the agent's, so every rewind keeps the file.
 * With a `note`, `diff` is empty or is not the whole change, and the note says why. `remark` says so to a person.
 */
export interface FileDiff {
  path: string;
  status: "added" | "changed" | "removed" | (string & {});
  added: number;
  removed: number;
  certain: boolean;
  diff: string;
  note?:
    | "binary"
    | "cut"
    | "encoding"
    | "expired"
    | "ignored"
    | "large"
    | "redacted"
    | "secret"
    | "unknown"
    | "unreadable"
    | (string & {})
    | null;
  remark?: string | null;
  conflict?: boolean;
}
/**
 * `more` says that the provider has more models than a line can hold.
 */
export interface ModelListing {
  providers: ListedProvider[];
  models?: ListedModel[];
  more?: boolean;
}
/**
 * `label` is its name for people. Only that, `name` and `defaultModel` apply to the embedded model.
 */
export interface ListedProvider {
  name: string;
  label?: string | null;
  wire?: string | null;
  baseUrl?: string | null;
  auth?: string | null;
  keyVariables?: string[];
  defaultModel?: string | null;
}
/**
 * A session takes it as the provider's name, a slash and `id`.
 */
export interface ListedModel {
  id: string;
  name?: string | null;
  contextWindow?: number | null;
}
/**
 * `problems` tells of broken files, and of definitions that wait to be trusted.
 */
export interface McpListing {
  servers: ListedMcpServer[];
  problems?: string[];
  more?: boolean;
}
/**
 * `origin` is the file that defines it, or "the host". `tools` and `prompts` are counts.
 */
export interface ListedMcpServer {
  name: string;
  origin: string;
  status: "disabled" | "failed" | "needs_login" | "ready" | "starting" | "stopped" | (string & {});
  transport?: string | null;
  protocol?: string | null;
  tools?: number;
  prompts?: number;
  problem?: string | null;
  warnings?: string[];
}
/**
 * The `parts` add up to `tokens`, which rests on the provider's last count unless it is `estimated`.
 */
export interface ContextReport {
  parts: ContextPart[];
  tokens: number;
  window: number | null;
  estimated: boolean;
}
/**
 * `label` is in the reader's language, and names the file or server. `tokens` is an estimate.
 */
export interface ContextPart {
  kind:
    | "agents"
    | "instructions"
    | "mcp"
    | "memory"
    | "messages"
    | "results"
    | "skills"
    | "summary"
    | "system"
    | "tools"
    | (string & {});
  label: string;
  tokens: number;
}
export interface SetupFiles {
  files: SetupFile[];
  more?: boolean;
}
/**
 * A file or folder that sets an agent up. `detail` says what of it is left out, in the reader's language.
 */
export interface SetupFile {
  path: string;
  kind:
    | "agent"
    | "command"
    | "hooks"
    | "ignore"
    | "instructions"
    | "mcp"
    | "other"
    | "plugin"
    | "rule"
    | "settings"
    | "skill"
    | (string & {});
  state: "in_force" | "left_out" | "on_demand" | "partly" | "waiting" | (string & {});
  detail: string[];
}
export interface FoundPaths {
  paths: string[];
  more: boolean;
}
/**
 * `folders` are names. `parent` is null at the root.
 */
export interface Folder {
  path: string;
  parent: string | null;
  folders: string[];
  more: boolean;
}
/**
 * `next` is the offset of the next page, or null at the end.
 */
export interface ArtifactPage {
  text: string;
  offset: number;
  next: number | null;
  size: number;
}
/**
 * `source` is where the key in use comes from. `variable` is the provider's, and may be unset.
 */
export interface KeyStatus {
  provider: string;
  source: "environment" | "host" | "keyring" | "vault" | (string & {}) | null;
  stored: "keyring" | "vault" | (string & {}) | null;
  variable: string | null;
  inEnvironment: boolean;
}
export interface Keys {
  keys: KeyStatus[];
}
/**
 * `settings` is what the file states. With an `error` that is its valid part, and `effective` is null.
 */
export interface SettingsView {
  path: string;
  settings: {
    [k: string]: unknown;
  };
  effective: {
    [k: string]: unknown;
  } | null;
  error: string | null;
  modes?: {
    [k: string]: Alternative;
  };
  reasoningLevels?: {
    [k: string]: Alternative;
  };
}
/**
 * A mode or a level of reasoning, in the reader's language.
 */
export interface Alternative {
  name: string;
  description: string;
}
/**
 * `hosts` counts the one that asks. `url` is null while HTTP is off.
 */
export interface DaemonState {
  pid: number;
  version: string;
  started: number;
  socket: string;
  url: string | null;
  hosts: number;
  runs: number;
  jobs: number;
}
export interface Listening {
  url: string;
}
export interface Pairing {
  code: string;
  url: string;
  expires: number;
}
export interface Device {
  id: string;
  name: string;
  admin: boolean;
  created: number;
}
export interface Devices {
  devices: Device[];
}
export interface SpeechRef {
  speechId: string;
}
/**
 * `version` is the installed one.
 */
export interface Update {
  status: "current" | "invalid" | "newer" | (string & {});
  version: string;
  message: string;
  latest?: string | null;
  url?: string | null;
  notes?: string | null;
}

export type AnyRecord = Session | Run | Message | ToolCall | Steer | Approval | Question | Plan | Job | Notice | Rewind;

export interface Operations {
  "bootstrap": { command: Bootstrap; result: Handshake };
  "shutdown": { command: Shutdown; result: Accepted };
  "session.new": { command: SessionNew; result: SessionRef };
  "session.open": { command: SessionOpen; result: Opened };
  "session.history": { command: SessionHistory; result: Page };
  "session.list": { command: SessionList; result: Sessions };
  "session.update": { command: SessionUpdate; result: Accepted };
  "session.watch": { command: SessionWatch; result: Accepted };
  "session.close": { command: SessionClose; result: Accepted };
  "session.fork": { command: SessionFork; result: SessionRef };
  "session.rewind": { command: SessionRewind; result: Rewound };
  "session.diff": { command: SessionDiff; result: Changes };
  "session.export": { command: SessionExport; result: Exported };
  "session.import": { command: SessionImport; result: SessionRef };
  "session.delete": { command: SessionDelete; result: Deleted };
  "session.prune": { command: SessionPrune; result: Pruned };
  "session.compact": { command: SessionCompact; result: RunRef };
  "record.drop": { command: RecordDrop; result: Accepted };
  "model.list": { command: ModelList; result: ModelListing };
  "provider.save": { command: ProviderSave; result: Accepted };
  "provider.remove": { command: ProviderRemove; result: Accepted };
  "command.list": { command: CommandList; result: Palette };
  "mcp.list": { command: McpList; result: McpListing };
  "session.context": { command: SessionContext; result: ContextReport };
  "setup.list": { command: SetupList; result: SetupFiles };
  "path.find": { command: PathFind; result: FoundPaths };
  "path.list": { command: PathList; result: Folder };
  "usage.query": { command: UsageQuery; result: UsageReport };
  "run.start": { command: RunStart; result: RunRef };
  "run.retry": { command: RunRetry; result: RunRef };
  "run.steer": { command: RunSteer; result: SteerRef };
  "steer.withdraw": { command: SteerWithdraw; result: Accepted };
  "prompt.recall": { command: PromptRecall; result: Recalled };
  "run.cancel": { command: RunCancel; result: Accepted };
  "approval.respond": { command: ApprovalRespond; result: Accepted };
  "question.respond": { command: QuestionRespond; result: Accepted };
  "grant.list": { command: GrantList; result: Grants };
  "grant.revoke": { command: GrantRevoke; result: Accepted };
  "trust.list": { command: TrustList; result: TrustListing };
  "trust.accept": { command: TrustAccept; result: Accepted };
  "trust.revoke": { command: TrustRevoke; result: Accepted };
  "job.stop": { command: JobStop; result: Accepted };
  "tool.call": { command: HostCall; result: RunRef };
  "tool.respond": { command: ToolRespond; result: Accepted };
  "tool.resolve": { command: ToolResolve; result: Accepted };
  "artifact.read": { command: ArtifactRead; result: ArtifactPage };
  "key.set": { command: KeySet; result: KeyStatus };
  "key.delete": { command: KeyDelete; result: KeyStatus };
  "key.list": { command: KeyList; result: Keys };
  "settings.get": { command: SettingsGet; result: SettingsView };
  "settings.save": { command: SettingsSave; result: SettingsView };
  "speech.start": { command: SpeechStart; result: SpeechRef };
  "speech.audio": { command: SpeechAudio; result: Accepted };
  "speech.stop": { command: SpeechStop; result: Accepted };
  "speech.cancel": { command: SpeechCancel; result: Accepted };
  "update.check": { command: UpdateCheck; result: Update };
  "daemon.status": { command: DaemonStatus; result: DaemonState };
  "daemon.listen": { command: DaemonListen; result: Listening };
  "device.pair": { command: DevicePair; result: Pairing };
  "device.list": { command: DeviceList; result: Devices };
  "device.revoke": { command: DeviceRevoke; result: Accepted };
}
