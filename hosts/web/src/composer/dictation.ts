/** Speech into the draft in which it began. It is never sent. */
import { codeOf } from "@yuuki/client";
import { create } from "zustand";
import { t } from "../labels";
import { overBridge } from "../state/address";
import { can, client } from "../state/connection";
import { addToDraft, NEW } from "../state/drafts";
import { shownDraft } from "../state/place";
import { complain, dismiss, inform } from "../state/toasts";
import { type Microphone, openMicrophone } from "./microphone";

interface Take {
  draftKey: string;
  questionId?: string;
  microphone?: Microphone;
  speechId?: string;
  /** Events that came before the reply to `speech.start` had been handled. */
  early: SpeechLine[];
}

interface SpeechLine {
  type: string;
  speechId?: string;
  state?: string;
  text?: string;
  message?: string;
}

interface Shown {
  /** Absent without a dictation. */
  state?: string;
  note?: string;
  partial?: string;
  /** Whether there is a recording to finish. */
  listening?: boolean;
}

export const useDictation = create<Shown>(() => ({}));

let current: Take | undefined;
// A dictation that was cancelled must have left the runtime before the next one starts.
let turn: Promise<unknown> = Promise.resolve();

export function followDictation(): void {
  client.onEvent((line) => line.type.startsWith("speech.") && hear(line));
  client.onStatus(({ state }) => {
    // A reloaded page inherits the connection, and with it a microphone that nothing would show.
    if (state === "connected" && overBridge && can("speech.cancel")) client.request("speech.cancel").catch(complain);
    if (state === "connected" || !current) return;
    end();
    complain(t.dictationLost);
  });
}

export async function startDictation(questionId?: string): Promise<void> {
  if (current) return;
  const take: Take = { draftKey: shownDraft(), questionId, early: [] };
  current = take;
  dismiss();
  useDictation.setState({ state: "starting" }, true);
  try {
    // A shell's runtime is on this machine, and has the microphone itself.
    if (!overBridge) take.microphone = await openMicrophone();
    const beginning = turn.then(() => begin(take));
    turn = beginning.catch(() => {});
    await beginning;
    const { microphone, speechId } = take;
    if (current !== take || !microphone) return;
    await microphone.record(async (data) => current === take && client.request("speech.audio", { speechId, data }));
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
  else client.request("speech.stop", { speechId: current?.speechId }).catch(complain);
}

export function cancelDictation(): void {
  const take = current;
  end();
  turn = turn
    .then(() => take?.speechId && client.request("speech.cancel", { speechId: take.speechId }))
    .catch(complain);
}

/** The draft that had no session has one now. */
export function moveDictationTo(sessionId: string): void {
  if (current?.draftKey === NEW) current.draftKey = sessionId;
}

async function begin(take: Take): Promise<void> {
  if (current !== take) return;
  take.speechId = (await client.request("speech.start", { source: overBridge ? "microphone" : "host" })).speechId;
  if (current !== take) return;
  useDictation.setState({ listening: true });
  take.early.forEach(hear);
}

function end(): void {
  current?.microphone?.release();
  current = undefined;
  useDictation.setState({}, true);
}

function hear(line: SpeechLine): void {
  if (current && !current.speechId) current.early.push(line);
  if (!current?.speechId || line.speechId !== current.speechId) return;
  const { type, state, text = "", message } = line;
  if (state === "transcribing") useDictation.setState({ listening: false });
  if (state === "idle") end();
  else if (type === "speech.state") useDictation.setState({ state, note: text });
  else if (type === "speech.partial") useDictation.setState({ partial: text });
  else if (type === "speech.final") deliver(current, text.trim());
  else if (type === "speech.error") {
    end();
    complain(message);
  }
}

function deliver({ draftKey, questionId }: Take, text: string): void {
  if (text) addToDraft(draftKey, { text, questionId });
  if (!text) inform(t.heardNothing);
  else if (draftKey !== shownDraft()) inform(t.dictatedElsewhere);
}
