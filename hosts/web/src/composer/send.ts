import { YuukiError } from "@yuuki/client";
import { t } from "../labels";
import { client } from "../state/connection";
import { type Draft, draftOf, EMPTY, editDraft, handBack, NEW } from "../state/drafts";
import { show, usePlace } from "../state/place";
import { complain, dismiss } from "../state/toasts";
import { isActive, unsettled, useStopAsked } from "../state/unsettled";
import { JUMP_EVENT } from "../transcript/scrolling";

let starting: Promise<string> | undefined;

/** Sends the draft. If that fails, it is back in the draft. */
export async function send({ queue }: { queue: boolean }): Promise<void> {
  let sessionId = usePlace.getState().sessionId;
  const draft = draftOf(sessionId ?? NEW);
  if (!isSendable(draft) || client.status.state !== "connected") return;
  editDraft(sessionId ?? NEW, EMPTY);
  dismiss();
  dispatchEvent(new Event(JUMP_EVENT));
  try {
    // A second prompt may be typed before the first has its session.
    if (!sessionId)
      starting ??= startSession().finally(() => {
        starting = undefined;
      });
    sessionId ??= (await starting) as string;
    await deliver(sessionId, draft, queue);
  } catch (error) {
    handBack(sessionId ?? NEW, draft);
    throw error;
  }
}

export const isSendable = ({ text, attachments }: Draft) => text.trim() !== "" || attachments.length > 0;

/** A steer is only text: commands and attachments need a run of their own. */
export const canSteer = ({ text, attachments }: Draft) => attachments.length === 0 && !/^[!/]/.test(text);

export function stop(): void {
  const run = unsettled(usePlace.getState().sessionId).find(isActive);
  if (!run) return;
  useStopAsked.setState({ runId: run.id });
  client.request("run.cancel", { runId: run.id }).catch((error) => {
    useStopAsked.setState({ runId: undefined });
    complain(error);
  });
}

async function startSession(): Promise<string> {
  const { next } = usePlace.getState();
  const { sessionId } = await client.request("session.new", next);
  usePlace.setState({ next: { workspace: next.workspace } });
  if (!usePlace.getState().sessionId) {
    editDraft(sessionId, draftOf(NEW));
    editDraft(NEW, EMPTY);
    show(sessionId);
  }
  return sessionId;
}

async function deliver(sessionId: string, draft: Draft, queue: boolean): Promise<unknown> {
  const { text } = draft;
  if (text.startsWith("!")) {
    if (draft.attachments.length) throw new Error(t.commandTakesNoFiles);
    return client.request("tool.call", { sessionId, command: text.slice(1).trim() });
  }
  const run = unsettled(sessionId).find(isActive);
  if (run && !run.kind && !queue && canSteer(draft)) {
    try {
      return await client.request("run.steer", { runId: run.id, text });
    } catch (error) {
      // If the run has just ended, the text starts the next one.
      if (!(error instanceof YuukiError && error.code === "already_settled")) throw error;
    }
  }
  const attachments = draft.attachments.map(({ name, url }) => ({ name, data: url.slice(url.indexOf(",") + 1) }));
  return client.request("run.start", { sessionId, text, attachments });
}
