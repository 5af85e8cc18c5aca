/** Speech into the draft in which it began. It is never sent. */
import { codeOf, type OtherLine, type Output, type SpeechRef } from "@yuuki/client";
import { create } from "zustand";
import { t } from "../labels";
import { overBridge } from "../state/address";
import { can, client, tell } from "../state/connection";
import { addToDraft, NEW } from "../state/drafts";
import { shownDraft } from "../state/place";
import { complain, dismiss, inform } from "../state/toasts";
import { type Microphone, openMicrophone } from "./microphone";

interface Take {
  draftKey: string;
  questionId?: string;
  microphone?: Microphone;
  /** The reply to `speech.start`, once that has been sent. */
  begun?: Promise<SpeechRef>;
}

type SpeechEvent = Extract<Output, { type: `speech.${string}` }>;

interface Shown {
  /** Absent without a dictation. */
  state?: string;
  note?: string | null;
  partial?: string;
  /** Whether there is a recording to finish. */
  listening?: boolean;
}

export const useDictation = create<Shown>(() => ({}));

let current: Take | undefined;
// A dictation that was cancelled must have left the runtime before the next one starts.
let cancelled: Promise<unknown> | undefined;

export function followDictation(): void {
  client.onEvent((line) => line.type.startsWith("speech.") && hear(line as OtherLine & SpeechEvent));
  client.onStatus(({ state }) => {
    // A reloaded page inherits the connection, and with it a microphone that nothing would show.
    if (state === "connected" && overBridge && can("speech.cancel")) tell("speech.cancel", {});
    if (state !== "connected" && current) end(t.dictationLost);
  });
}

export async function startDictation(questionId?: string): Promise<void> {
  if (current) return;
  const take: Take = { draftKey: shownDraft(), questionId };
  current = take;
  dismiss();
  useDictation.setState({ state: "starting" }, true);
  try {
    // A shell's runtime is on this machine, and has the microphone itself.
    if (!overBridge) take.microphone = await openMicrophone();
    await cancelled;
    if (current !== take) return;
    take.begun = client.request("speech.start", { source: overBridge ? "microphone" : "host" });
    const { speechId } = await take.begun;
    if (current !== take) return;
    useDictation.setState({ listening: true });
    if (!take.microphone) return;
    await take.microphone.record(
      async (data) => current === take && client.request("speech.audio", { speechId, data }),
    );
    if (current !== take) return;
    useDictation.setState({ listening: false });
    await client.request("speech.stop", { speechId });
  } catch (error) {
    if (current !== take) return;
    // The runtime has ended a long recording by itself, and its transcript is still to come.
    if (codeOf(error) === "already_settled") return;
    cancelDictation();
    complain(error);
  } finally {
    take.microphone?.release();
  }
}

export function finishDictation(): void {
  useDictation.setState({ listening: false });
  if (current?.microphone) current.microphone.release();
  else current?.begun?.then((speech) => tell("speech.stop", speech));
}

export function cancelDictation(): void {
  const cancel = (speech: SpeechRef) => client.request("speech.cancel", speech).catch(complain);
  cancelled = current?.begun?.then(cancel, () => {}) ?? cancelled;
  end();
}

/** The draft that had no session has one now. */
export function moveDictationTo(sessionId: string): void {
  if (current?.draftKey === NEW) current.draftKey = sessionId;
}

function end(failure?: string): void {
  current?.microphone?.release();
  current = undefined;
  useDictation.setState({}, true);
  if (failure) complain(failure);
}

async function hear(line: SpeechEvent): Promise<void> {
  const take = current;
  // An event can come before the reply that gives its id.
  const speech = await take?.begun?.catch(() => undefined);
  if (!take || take !== current || !speech || line.speechId !== speech.speechId) return;
  if (line.type === "speech.partial") useDictation.setState({ partial: line.text });
  if (line.type === "speech.final") deliver(take, line.text.trim());
  if (line.type === "speech.error") end(line.message);
  if (line.type !== "speech.state") return;
  if (line.state === "transcribing") useDictation.setState({ listening: false });
  if (line.state === "idle") end();
  else useDictation.setState({ state: line.state, note: line.text });
}

function deliver({ draftKey, questionId }: Take, text: string): void {
  if (text) void addToDraft(draftKey, { text, questionId });
  if (!text) inform(t.heardNothing);
  else if (draftKey !== shownDraft()) inform(t.dictatedElsewhere);
}
