/** What has been typed or attached and not yet sent, by session, or by the approval or question that it is for. The text outlasts a reload. */
import { create } from "zustand";
import { recall, remember } from "./storage";

/** The key of the draft that has no session yet. */
export const NEW = "new";

export interface Attachment {
  name: string;
  /** A `data:` URL. */
  url: string;
}

export interface Draft {
  text: string;
  attachments: Attachment[];
  /** The question that was pending when the text was begun. */
  questionId?: string;
}

export const EMPTY: Draft = { text: "", attachments: [] };

const useStore = create<Record<string, Draft>>(() => ({}));
const recalled = new Map<string, Draft>();

export function draftOf(key: string): Draft {
  if (!recalled.has(key))
    recalled.set(key, { ...EMPTY, text: recall(`draft.${key}`) ?? "", questionId: recall(`answers.${key}`) });
  return useStore.getState()[key] ?? recalled.get(key) ?? EMPTY;
}

export const useDraft = (key: string) => useStore(() => draftOf(key));

/** Whether a paragraph of the draft starts with the text. */
export const useInDraft = (key: string, text: string) =>
  useStore(() => `\n\n${draftOf(key).text}`.includes(`\n\n${text}`));

export function editDraft(key: string, change: Partial<Draft>): void {
  const draft = { ...draftOf(key), ...change };
  if (!draft.text) draft.questionId = undefined;
  useStore.setState({ [key]: draft });
  remember(`draft.${key}`, draft.text);
  remember(`answers.${key}`, draft.questionId);
}

let composing = false;
const held: (() => void)[] = [];

/** Changing the text would end an input method's composition, so what is handed back waits for it. */
export function setComposing(now: boolean): void {
  composing = now;
  // Safari's last `input` comes after `compositionend`.
  if (!now) setTimeout(() => held.splice(0).forEach((give) => void give()));
}

export function handBack(key: string, returned: Partial<Draft>): void {
  if (composing) {
    held.push(() => handBack(key, returned));
    return;
  }
  const { text, attachments, questionId } = draftOf(key);
  editDraft(key, {
    questionId: text ? questionId : returned.questionId,
    text: [text, returned.text].filter(Boolean).join("\n\n"),
    attachments: [...attachments, ...(returned.attachments ?? [])],
  });
}
