export { Client } from "./client.js";
export type { Options, Status } from "./connection.js";
export { codeOf, isCutOff, YuukiError } from "./errors.js";
export { lineSplitter } from "./lines.js";
export type { OpenSession, OtherLine } from "./mirror.js";
export {
  memoryStorage,
  type NewPrompt,
  Outbox,
  type OutboxOptions,
  type OutboxStorage,
  type Prompt,
  type PromptFile,
} from "./outbox.js";
export type * from "./protocol.js";
export { cutOf, isActive, isUnsettled, neverSent, type Unsettled, wasTyped } from "./records.js";
export { type Fields, type Op, type Result, randomId } from "./requests.js";
export { previewRewind, type RewindChoice } from "./rewinding.js";
export { Sender, type SenderOptions } from "./sender.js";
export { type Bridge, bridge } from "./transports/bridge.js";
export { pair, pairDevice, sse } from "./transports/sse.js";
export type { Link, Sink, Transport } from "./transports/transport.js";
export { webSocket } from "./transports/websocket.js";
export { View } from "./view.js";
