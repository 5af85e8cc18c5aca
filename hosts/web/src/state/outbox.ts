/** The page's outbox, which all its tabs share, and the way from it back into a draft. */
import { type NewPrompt, type Prompt, Sender, type SenderOptions, YuukiError } from "@yuuki/client";
import { create } from "zustand";
import { t } from "../labels";
import { client } from "./connection";
import { outboxStorage, readFiles, writeFiles } from "./database";
import { composing, type Draft, draftOf, editDraft, isBlank, NEW, tab, takeDraft } from "./drafts";
import { namesStartingWith, recallJson, remember } from "./storage";
import { complain } from "./toasts";

/** Set before anything that needs it is drawn. */
export let outbox: Sender;

export const usePrompts = create<readonly Prompt[]>(() => []);

export function openOutbox(options: SenderOptions): void {
  const onError = (error: unknown) => complain(error instanceof YuukiError ? error : t.cannotKeep);
  outbox = new Sender(client, { ...options, storage: outboxStorage(), sender: tab, onError });
  outbox.subscribe(() => usePrompts.setState(outbox.prompts, true));
  void finishPosting();
}

type Posting = { prompt: NewPrompt; state: "waiting" | "returned"; filesId?: string | undefined; at: number };

/**
 * Moves the draft into the outbox. The database commits a moment later, so until then the prompt is noted in local
 * storage, which is written at once.
 */
export async function post(draftKey: string, fields: Partial<NewPrompt>, state: Posting["state"] = "waiting") {
  const draft = takeDraft(draftKey);
  const prompt = { ...fields, key: outbox.newKey(), text: draft.text };
  const posting: Posting = { prompt, state, filesId: draft.filesId, at: Date.now() };
  remember(`posting.${prompt.key}`, JSON.stringify(posting));
  try {
    await store(posting, draft.attachments);
  } catch {
    // With other words in the draft by now, the note keeps this prompt until the page is next loaded.
    if (isBlank(draftOf(draftKey))) {
      void editDraft(draftKey, draft);
      remember(`posting.${prompt.key}`, undefined);
    }
    throw new Error(t.cannotKeep);
  }
}

async function store({ prompt, state, filesId, at }: Posting, attachments: Draft["attachments"]): Promise<void> {
  await outbox.add({ ...prompt, attachments, created: at }, state);
  remember(`posting.${prompt.key}`, undefined);
  if (filesId) writeFiles(filesId, []).catch(() => {});
}

async function finishPosting(): Promise<void> {
  const notes = namesStartingWith("posting.").flatMap((name) => recallJson<Posting>(name) ?? []);
  for (const posting of notes.sort((a, b) => a.at - b.at)) {
    await store(posting, posting.filesId ? await readFiles(posting.filesId) : []).catch(() => complain(t.cannotKeep));
  }
}

/** Makes a returned prompt the draft. What the draft held takes its place in the list, so that two never merge. */
export async function edit(prompt: Prompt): Promise<void> {
  const sessionId = outbox.sessionOf(prompt);
  const draftKey = sessionId ?? NEW;
  const { choices } = draftOf(NEW);
  const setAside = isBlank(draftOf(draftKey)) || post(draftKey, { sessionId, context: choices }, "returned");
  const { text, attachments = [], questionId } = prompt;
  const chosen = !sessionId && prompt.context ? { choices: prompt.context as Draft["choices"] } : {};
  await Promise.all([setAside, editDraft(draftKey, { text, attachments, questionId, ...chosen })]);
  await outbox.remove(prompt.key);
}

/** Into the draft if that is free. Otherwise it stays in the list. */
export async function offer(prompt: Prompt): Promise<void> {
  if (!composing && isBlank(draftOf(outbox.sessionOf(prompt) ?? NEW))) await edit(prompt);
}
