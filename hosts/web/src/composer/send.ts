import { YuukiError } from "@yuuki/client";
import { t } from "../labels";
import { client } from "../state/connection";
import { type Draft, draftOf, EMPTY, editDraft, handBack, NEW } from "../state/drafts";
import { type Choices, scope, show, usePlace } from "../state/place";
import { complain, dismiss } from "../state/toasts";
import { isActive, isQuestion, unsettled, useStopAsked } from "../state/unsettled";
import { JUMP_EVENT } from "../transcript/scrolling";
import { actionIn, commandIn } from "./actions";
import { moveDictationTo } from "./dictation";

let starting: Promise<string> | undefined;

/** Sends the draft. If that fails, it is back in the draft. */
export async function send({ queue }: { queue: boolean }): Promise<void> {
  let { sessionId, next } = usePlace.getState();
  let draft = draftOf(sessionId ?? NEW);
  if (!isSendable(draft) || client.status.state !== "connected") return;
  editDraft(sessionId ?? NEW, EMPTY);
  dismiss();
  try {
    const action = actionIn(draft.text);
    const name = commandIn(draft.text);
    if (action) {
      if (draft.text.trim() !== `/${name}`) throw new Error(t.takesNoText(`/${name}`));
      editDraft(sessionId ?? NEW, { attachments: draft.attachments });
      draft = { ...draft, attachments: [] };
      await action.run(sessionId);
      return;
    }
    dispatchEvent(new Event(JUMP_EVENT));
    const question = queue ? undefined : questionFor(sessionId, draft);
    if (question) {
      await client.request("question.respond", { questionId: question.id, answer: draft.text });
      return;
    }
    if (name) await requireCommand(name);
    if (draft.text.startsWith("!") && draft.attachments.length) throw new Error(t.commandTakesNoFiles);
    // A second prompt may be typed before the first has its session.
    if (!sessionId && starting) sessionId = await starting;
    if (sessionId) await deliver(sessionId, draft, queue);
    else {
      starting = startSession(draft, next).finally(() => {
        starting = undefined;
      });
      await starting;
    }
  } catch (error) {
    handBack(sessionId ?? NEW, draft);
    throw error;
  }
}

export const isSendable = ({ text, attachments }: Draft) => text.trim() !== "" || attachments.length > 0;

/** A steer is only text: commands and attachments need a run of their own. */
export const canSteer = ({ text, attachments }: Draft) =>
  attachments.length === 0 && !text.startsWith("!") && !commandIn(text);

/** The pending question that the draft answers. Text begun before it appeared was meant for something else. */
export function questionFor(sessionId: string | undefined, { text, attachments, questionId }: Draft) {
  if (attachments.length > 0 || text.startsWith("!") || actionIn(text)) return undefined;
  return unsettled(sessionId)
    .filter(isQuestion)
    .find(({ id }) => !text || id === questionId);
}

async function requireCommand(name: string): Promise<void> {
  const { commands } = await client.request("command.list", scope());
  if (!commands.some((command) => command.name === name)) throw new Error(t.unknownCommand(`/${name}`));
}

export function stop(): void {
  const run = unsettled(usePlace.getState().sessionId).find(isActive);
  if (!run) return;
  useStopAsked.setState({ runId: run.id });
  client.request("run.cancel", { runId: run.id }).catch((error) => {
    useStopAsked.setState({ runId: undefined });
    complain(error);
  });
}

/** A session whose first prompt is refused is not kept. */
async function startSession(draft: Draft, next: Choices): Promise<string> {
  const { sessionId } = await client.request("session.new", next);
  try {
    await deliver(sessionId, draft, false);
  } catch (error) {
    // Without an answer, the prompt may have started.
    if (error instanceof YuukiError && error.code !== "answer_lost")
      await client.request("session.delete", { sessionId }).catch(() => {});
    throw error;
  }
  usePlace.setState({ next: { workspace: next.workspace } });
  if (!usePlace.getState().sessionId) {
    editDraft(sessionId, draftOf(NEW));
    editDraft(NEW, EMPTY);
    moveDictationTo(sessionId);
    show(sessionId);
  }
  return sessionId;
}

async function deliver(sessionId: string, draft: Draft, queue: boolean): Promise<unknown> {
  const { text } = draft;
  if (text.startsWith("!")) return client.request("tool.call", { sessionId, command: text.slice(1).trim() });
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
