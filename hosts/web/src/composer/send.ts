import { isActive, type Prompt, type Run, type Session, YuukiError } from "@yuuki/client";
import { create } from "zustand";
import { t } from "../labels";
import { can, client, isAdmin } from "../state/connection";
import { draftOf, editDraft, isBlank, NEW, takeDraft } from "../state/drafts";
import { offer, openOutbox, outbox, post } from "../state/outbox";
import { nextChoices, show, shownChoices, shownDraft, shownSession } from "../state/place";
import { complain, dismiss, inform } from "../state/toasts";
import { JUMP_EVENT } from "../transcript/scrolling";
import { ACTIONS, actionIn, commandIn } from "./actions";
import { moveDictationTo } from "./dictation";
import { focusComposer } from "./focus";

export function submit({ queue }: { queue: boolean }): void {
  focusComposer();
  send(queue).catch(complain);
}

async function send(queue: boolean): Promise<void> {
  const sessionId = shownSession();
  const draftKey = sessionId ?? NEW;
  const draft = draftOf(draftKey);
  if (isBlank(draft)) return;
  dismiss();
  if (actionIn(draft.text)) return act(draft.text, sessionId);
  if (draft.text.startsWith("!") && draft.attachments.length) throw new Error(t.commandTakesNoFiles);
  dispatchEvent(new Event(JUMP_EVENT));
  const ifBusy = queue ? "queue" : "steer";
  // What the screen shows is sent as such, since the session or the defaults may change meanwhile.
  if (sessionId) {
    const questionId = queue ? undefined : shownQuestion();
    const { mode, model, workspace } = shownChoices();
    return post(draftKey, { sessionId, ifBusy, questionId, context: { mode, model, workspace } });
  }
  return post(NEW, { newSession: outbox.newSession(shownChoices(), nextChoices()), ifBusy, context: nextChoices() });
}

async function act(text: string, sessionId?: string): Promise<void> {
  const name = `/${commandIn(text)}`;
  if (text.trim() !== name) throw new Error(t.takesNoText(name));
  const draftKey = sessionId ?? NEW;
  void editDraft(draftKey, { text: "" });
  try {
    await actionIn(text)?.run(sessionId);
  } catch (error) {
    if (!draftOf(draftKey).text) void editDraft(draftKey, { text });
    throw error;
  }
}

/** The id of the pending question that the draft answers. Text begun before it appeared was meant for something else. */
export function shownQuestion(): string | undefined {
  const { text, attachments, questionId } = draftOf(shownDraft());
  if (attachments.length > 0 || text.startsWith("!") || actionIn(text)) return undefined;
  const unsettled = client.view.unsettled(shownSession() ?? "");
  return unsettled.find(({ type, id }) => type === "question" && (!text || id === questionId))?.id;
}

const useStopAsked = create<{ runId?: string }>(() => ({}));

/** From the click until the run has ended. */
export const useStopping = (run?: Run) =>
  useStopAsked(({ runId }) => run !== undefined && isActive(run) && (run.status === "cancelling" || run.id === runId));

export function stop(): void {
  const run = client.view.unsettled(shownSession() ?? "").find(isActive);
  if (!run) return;
  useStopAsked.setState({ runId: run.id });
  client.request("run.cancel", { runId: run.id }).catch((error) => {
    useStopAsked.setState({ runId: undefined });
    complain(error);
  });
}

/** Opens the outbox, and acts on what becomes of this tab's prompts. */
export function followOutbox(): void {
  openOutbox({ check, onReturn, onStart, onTooLate: () => inform(t.tooLate) });
}

function onReturn(prompt: Prompt): void {
  const { error } = prompt;
  offer(prompt).catch(complain);
  if (error?.code === "no_model" && isAdmin()) ACTIONS.get("model")?.run();
  else if (error) complain(new YuukiError(error.code, error.message));
}

function onStart(sessionId: string): void {
  const { workspace } = nextChoices();
  void editDraft(NEW, { choices: workspace ? { workspace } : {} });
  if (shownSession()) return;
  void editDraft(sessionId, { filesId: undefined, ...takeDraft(NEW) });
  moveDictationTo(sessionId);
  show(sessionId);
}

/** Refuses a prompt that would not do what the screen said when it was written. */
async function check({ text, sessionId, newSession, questionId, context }: Prompt): Promise<void> {
  if (questionId) return;
  const name = commandIn(text);
  const where = sessionId ? { sessionId } : { workspace: newSession?.workspace };
  if (name && can("command.list")) await client.request("command.list", { ...where, name });
  if (newSession || !sessionId) return;
  if (!client.openSessions.has(sessionId)) await client.openSession(sessionId);
  const session = client.view.get(sessionId) as Session | undefined;
  if (Object.entries(context ?? {}).some(([field, shown]) => shown && session?.[field as keyof Session] !== shown))
    throw new Error(t.sessionChanged);
}
