import { joined } from "../labels/format";
import { useAnswer } from "../parts/async";
import { client } from "../state/connection";
import { scope } from "../state/place";
import { ACTIONS } from "./actions";

const TYPING_PAUSE_MS = 40;

export interface Suggestion {
  /** What replaces the word at the caret. */
  insert: string;
  hint?: string;
  /** Whether no name in it begins with what was typed. Enter takes it only once it has been picked. */
  loose: boolean;
}

/** The `/command` or `@file` that is being typed before the caret, and what could complete it. */
export function useSuggestions(draftKey: string, beforeCaret: string): { word: string; items: Suggestion[] } {
  const tail = beforeCaret.slice(-300);
  // Chinese has no space before an @, and an address has a letter.
  const word = /^\/\S*$/.exec(beforeCaret)?.[0] ?? /(?:^|[^\w.@-])(@[^\s@]*)$/.exec(tail)?.[1] ?? "";
  const isCommand = word.startsWith("/");
  const isPath = word.startsWith("@") && !beforeCaret.startsWith("!");
  const query = word.slice(1);

  const listCommands = () => client.request("command.list", scope());
  const findPaths = async () => ({ ...(await client.request("path.find", { ...scope(), query })), query });
  const commands = useAnswer(isCommand && listCommands, [draftKey, isCommand]);
  const paths = useAnswer(isPath && findPaths, [draftKey, isPath && query], TYPING_PAUSE_MS);

  const typed = query.toLowerCase();
  if (isPath) {
    const items = (paths.value?.paths ?? []).map((path) => ({
      insert: /\s/.test(path) ? `@"${path}"` : `@${path}`,
      loose: !beginsAPart(path.toLowerCase(), typed.replace(/^\.\//, "")),
    }));
    // The answer may be to an earlier key.
    return { word, items: items.filter(({ loose }) => !loose || paths.value?.query === query) };
  }
  if (!isCommand) return { word, items: [] };
  const actions = [...ACTIONS].map(([name, { hint }]) => ({ insert: `/${name}`, hint }));
  const prompts = (commands.value?.commands ?? [])
    .filter(({ name }) => !ACTIONS.has(name))
    .map(({ name, argumentHint, description }) => ({ insert: `/${name}`, hint: joined(argumentHint, description) }));
  const items = [...actions, ...prompts]
    .filter(({ insert }) => insert.slice(1).toLowerCase().includes(typed))
    .map((item) => ({ ...item, loose: !item.insert.toLowerCase().startsWith(`/${typed}`) }))
    .sort((a, b) => Number(b.insert === word) - Number(a.insert === word) || Number(a.loose) - Number(b.loose));
  return { word, items };
}

const beginsAPart = (path: string, typed: string) => `/${path}`.includes(`/${typed}`);
