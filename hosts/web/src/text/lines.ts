/** A unified diff as numbered lines. */
import { withoutCrlf } from "./hidden";
import { type Highlighter, highlight, type Token } from "./highlighting";

export interface Line {
  kind: "added" | "removed" | "same" | "meta";
  raw: string;
  text: string;
  before?: number;
  after?: number;
  /** The neighbours that it is highlighted with, as a comment or a string can span lines. */
  block: Line[];
  tokens?: Token[];
}

const BLOCK_LINES = 500;
const HEADER = /^(--- |\+\+\+ |diff --git |index |(new|deleted) file mode 100644$)/;
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const KINDS: Record<string, Line["kind"]> = { "+": "added", "-": "removed", " ": "same" };

/** Every line of a diff of one file or several. `text` is without the sign. */
export function linesOf(diff: string): Line[] {
  let block: Line[] = [];
  let [before, after, beforeEnd, afterEnd] = [0, 0, 0, 0];
  return (diff ? withoutCrlf(diff).replace(/\n$/, "").split("\n") : []).map((raw) => {
    const hunk = HUNK.exec(raw);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[3])];
    if (hunk) [beforeEnd, afterEnd] = [before + Number(hunk[2] ?? 1), after + Number(hunk[4] ?? 1)];
    if (hunk || block.length === BLOCK_LINES) block = [];
    // Only a hunk's counts tell the next file's `--- a/x` from a removed line that begins with `-- `.
    const isHeader = before >= beforeEnd && after >= afterEnd && HEADER.test(raw);
    const kind = (!isHeader && KINDS[raw.charAt(0)]) || "meta";
    const line: Line = { kind, raw, text: kind === "meta" ? raw : raw.slice(1), block };
    if (kind === "same" || kind === "removed") line.before = before++;
    if (kind === "same" || kind === "added") line.after = after++;
    block.push(line);
    return line;
  });
}

/** The file's name and status are shown beside its diff. A mode is news only if it is not a plain file's. */
export const parseDiff = (diff: string) =>
  linesOf(diff).filter(({ kind, raw }) => kind !== "meta" || !HEADER.test(raw));

/** A block is highlighted when one of its lines is first drawn, the old text apart from the new. */
export function tokensOf(line: Line, path: string, highlighter?: Highlighter): Token[] {
  if (highlighter && !line.tokens && line.kind !== "meta") {
    const side = line.kind === "removed" ? "before" : "after";
    const together = line.block.filter((each) => each[side] !== undefined);
    const texts = together.map(({ text }) => text);
    const tokens = highlight(highlighter, path, texts);
    for (const [index, each] of together.entries()) each.tokens ??= tokens[index] ?? [];
  }
  return line.tokens?.length ? line.tokens : [{ text: line.text }];
}
