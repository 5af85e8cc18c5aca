/**
 * What has been typed or attached and not yet sent, by session, or by the approval or question that it is for.
 * A draft is one tab's own. It outlasts a reload, and once its tab is closed, the next tab to open takes it over.
 */
import { type PromptFile, randomId } from "@yuuki/client";
import { create } from "zustand";
import { t } from "../labels";
import { readFiles, writeFiles } from "./database";
import type { Choices } from "./place";
import { namesStartingWith, recall, recallJson, remember } from "./storage";
import { complain } from "./toasts";

/** The key of the draft that has no session yet. */
export const NEW = "new";
// How long the page before a reload may take to let go of the tab's name.
const HANDOVER_MS = 1000;
const COMPOSITION_POLL_MS = 50;

export interface Draft {
  text: string;
  attachments: PromptFile[];
  /** Where the attachments are stored. */
  filesId?: string;
  /** The question that was pending when the text was begun. */
  questionId?: string;
  /** For the session that the `NEW` draft will start. */
  choices?: Choices;
}

export const EMPTY: Draft = { text: "", attachments: [] };

/** This tab's name, which a reload keeps. */
export let tab = "shell";

export const useDrafts = create<Record<string, Draft>>(() => ({}));

export const draftOf = (key: string) => useDrafts.getState()[key] ?? EMPTY;
export const useDraft = (key: string) => useDrafts((drafts) => drafts[key] ?? EMPTY);
export const useInDraft = (key: string, text: string) => useDrafts((drafts) => drafts[key]?.text === text);
export const isBlank = ({ text, attachments }: Draft) => text.trim() === "" && attachments.length === 0;

/** The text is stored at once. Resolves when the attachments are too. */
export async function editDraft(key: string, change: Partial<Draft>): Promise<void> {
  const before = draftOf(key);
  const draft = { ...before, ...change };
  const filesChanged = draft.attachments !== before.attachments && !("filesId" in change);
  if (!draft.text) draft.questionId = undefined;
  if (filesChanged && draft.attachments.length) draft.filesId ??= randomId();
  useDrafts.setState({ [key]: draft });
  const { attachments, ...small } = draft;
  const worthKeeping = draft.text || attachments.length || Object.values(draft.choices ?? {}).some(Boolean);
  remember(`drafts.${tab}.${key}`, worthKeeping ? JSON.stringify(small) : undefined);
  if (filesChanged && draft.filesId) await writeFiles(draft.filesId, attachments).catch(() => complain(t.cannotKeep));
}

/** Empties the draft and returns what it held. Its stored files are now the caller's. */
export function takeDraft(key: string): Draft {
  const { choices, ...draft } = draftOf(key);
  void editDraft(key, { ...EMPTY, filesId: undefined });
  return draft;
}

/** A desktop shell has one tab, whose drafts are there again at its next launch. */
export async function openDrafts(inBrowser: boolean): Promise<void> {
  if (inBrowser) tab = await nameTab();
  const locks = await navigator.locks?.query().catch(() => undefined);
  const isClosed = (other: string) => locks?.held?.every(({ name }) => name !== `yuuki.${other}`);
  const isOwn = (name: string) => Number(name.startsWith(`drafts.${tab}.`));
  for (const name of namesStartingWith("drafts.").sort((a, b) => isOwn(b) - isOwn(a))) {
    const [, owner = "", key = ""] = name.split(".");
    const stored = recallJson<Draft>(name);
    if (!stored || !isBlank(draftOf(key)) || !(isOwn(name) || isClosed(owner))) continue;
    const attachments = stored.filesId ? await readFiles(stored.filesId).catch(() => []) : [];
    const draft = { filesId: undefined, ...stored, attachments };
    remember(name, undefined);
    // A mode that was chosen in a tab long closed must not apply to words that are yet to be written.
    if (isOwn(name) || !isBlank(draft)) void editDraft(key, draft);
  }
  // The released page kept one text for all tabs.
  for (const name of namesStartingWith("draft.")) {
    const key = name.slice("draft.".length);
    if (!isBlank(draftOf(key))) continue;
    void editDraft(key, { text: recall(name) ?? "" });
    remember(name, undefined);
  }
}

/** The tab holds a lock of that name while it lives. A duplicated tab finds the lock taken, and takes a new name. */
async function nameTab(): Promise<string> {
  const hold = (name: string) =>
    new Promise<string>((resolve, reject) => {
      const forever = () => new Promise(() => resolve(name));
      if (!navigator.locks) resolve(name);
      else
        navigator.locks.request(`yuuki.${name}`, { signal: AbortSignal.timeout(HANDOVER_MS) }, forever).catch(reject);
    });
  try {
    const name = await hold(sessionStorage.getItem("yuuki.tab") ?? randomId()).catch(() => hold(randomId()));
    sessionStorage.setItem("yuuki.tab", name);
    return name;
  } catch {
    return randomId();
  }
}

/** Whether an input method is at work in the composer. Changing the text would end its composition. */
export let composing = false;

export function setComposing(now: boolean): void {
  composing = now;
}

export async function addToDraft(key: string, added: Pick<Draft, "text" | "questionId">): Promise<void> {
  // A timer also waits for Safari's last `input`, which comes after `compositionend`.
  while (composing) await new Promise((later) => setTimeout(later, COMPOSITION_POLL_MS));
  const { text, questionId } = draftOf(key);
  await editDraft(key, text ? { text: `${text}\n\n${added.text}`, questionId } : added);
}
