/** Departures from Markdown, where its rules would drop some of what the model wrote. */
import { type MarkedExtension, Tokenizer } from "marked";

// An escape is matched first, so that `\|` is passed over.
const PIPE = /\\.|\|/g;
const CODE_SPAN = /(`+).+?\1/g;

export const lossless: MarkedExtension = {
  extensions: [
    {
      name: "literal",
      level: "inline",
      // `__init__.py` is not bold, and `5~10, 20~30` is not struck out.
      tokenizer(source) {
        const raw = /^(?:__[a-z]\w*__|~(?!~))/i.exec(source)?.[0];
        return raw ? { type: "text", raw, text: raw } : undefined;
      },
    },
  ],
  tokenizer: {
    // A definition is never drawn, and a footnote reads as one.
    def: () => undefined,
    table(source) {
      const table = Tokenizer.prototype.table.call(this, source);
      if (!table) return undefined;
      const lines = table.raw.split("\n");
      const fitted = lines.map((line, index) => (index < 2 ? line : fit(line, table.header.length))).join("\n");
      const whole = fitted === table.raw ? table : Tokenizer.prototype.table.call(this, fitted);
      return whole && { ...whole, raw: table.raw };
    },
  },
};

/** Cells beyond the header's would be dropped. Pipes in code become text, and then any that are still too many. */
function fit(row: string, columns: number): string {
  const inner = row
    .trim()
    .replace(/^\|/, "")
    .replace(/\\.|\|$/g, (match) => (match === "|" ? "" : match));
  if (escapePipes(inner, columns - 1) === inner) return row;
  return `|${escapePipes(
    inner.replace(CODE_SPAN, (span) => escapePipes(span, 0)),
    columns - 1,
  )} |`;
}

function escapePipes(text: string, spared: number): string {
  let seen = 0;
  return text.replace(PIPE, (match) => (match === "|" && ++seen > spared ? "\\|" : match));
}
