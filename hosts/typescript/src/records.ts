/** What a record's fields mean, where that takes more than reading one. */
import type { AnyRecord, Approval, Cut, Question, Run, Steer } from "./protocol.js";

/** A record that can wait: for its turn, for the model or for the user. */
export type Unsettled = Run | Steer | Approval | Question;

const WAITING_TYPES = ["run", "steer", "approval", "question"];
const ACTIVE = ["running", "waiting", "cancelling"];
const OPEN = ["pending", "queued", ...ACTIVE];

export const isUnsettled = (record: AnyRecord): boolean =>
  WAITING_TYPES.includes(record.type) && !record.removed && OPEN.includes((record as Unsettled).status);

/** A run that has started and has not ended. */
export const isActive = (record: AnyRecord): record is Run => record.type === "run" && ACTIVE.includes(record.status);

/** Whether its text is what the user typed: a prompt, or a `!command`. */
export const wasTyped = ({ kind, text, retryOf }: Run) =>
  (!kind && !retryOf) || (kind === "tool" && text.startsWith("!"));

/** How it ended, if that was before its text reached the model. */
export const neverSent = (record: Run | Steer) =>
  (["handed_back", "withdrawn"] as const).find(
    (how) => how === (record.type === "run" ? record.reason : record.status),
  );

/** How a field of a record was cut, if it was. */
export const cutOf = ({ cut }: { cut?: Cut | null }, field: string) =>
  cut && [cut, ...(cut.also ?? [])].find((each) => each.field === field);
