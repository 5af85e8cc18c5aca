/** Splits code into coloured pieces. They are data, never HTML, so a file's text stays text. */
import type { createLowlight } from "lowlight";
import { useLoaded } from "./onDemand";

export type Highlighter = ReturnType<typeof createLowlight>;
type Nodes = ReturnType<Highlighter["highlight"]>["children"];

export interface Token {
  text: string;
  className?: string;
}

// Highlighting holds up the page, and minified code gains nothing from it.
const LONGEST_LINE = 1000;
const MOST_CHARACTERS = 60_000;
// What highlight.js does not know by its extension.
const LANGUAGES = new Map(Object.entries({ htm: "xml", vue: "xml", svelte: "xml", pyi: "python", m: "objectivec" }));

const FILES = ["highlighter.js"];

export const useHighlighter = (wanted?: boolean) => (useLoaded(FILES, wanted) ? window.yuukiHighlighter : undefined);

/** The tokens of each line, by the name of a file or of a language. A line that has none is drawn plain. */
export function highlight(highlighter: Highlighter, path: string, lines: string[]): Token[][] {
  const extension = path.slice(Math.max(path.lastIndexOf("."), path.lastIndexOf("/")) + 1).toLowerCase();
  const language = LANGUAGES.get(extension) ?? extension;
  const code = lines.map((line) => (line.length > LONGEST_LINE ? "" : line)).join("\n");
  if (code.length > MOST_CHARACTERS || !/^[\w+#-]+$/.test(language) || !highlighter.registered(language)) return [];
  const tokens: Token[][] = [[]];
  function walk(nodes: Nodes, className?: string) {
    for (const node of nodes) {
      if (node.type === "element") walk(node.children, (node.properties.className as string[]).join(" "));
      if (node.type !== "text") continue;
      for (const [index, text] of node.value.split("\n").entries()) {
        if (index > 0) tokens.push([]);
        if (text) tokens.at(-1)?.push({ text, className });
      }
    }
  }
  walk(highlighter.highlight(language, code).children);
  return tokens;
}
