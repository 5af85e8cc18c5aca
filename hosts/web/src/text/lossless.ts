/** Departures from Markdown, where its rules would drop some of what the model wrote. */
import { type MarkedExtension, Tokenizer } from "marked";

// An escape is matched first, so that `\|` is passed over.
const PIPE = /\\.|\|/g;
const CODE_OR_FORMULA = /(`+).+?\1|\\\(.+?\\\)|\$[^\s$][^$]*(?<!\s)\$(?!\d)/g;
// Chinese has no space after an address. Its punctuation ends one, and so do its words, except as a part of the path.
const AFTER_ADDRESS =
  /\s|(?![\p{ASCII}\p{L}\p{M}\p{N}]).|[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Hang}](?<=^\p{ASCII}*[A-Za-z0-9.,)].)/u;

/** What only looks like markup: how it begins, and what must come just before it. */
const LITERALS: [start: RegExp, before?: RegExp][] = [
  // `__init__.py` is not bold, and `5~10, 20~30` is not struck out.
  [/^(?:__[a-z]\w*__|~(?!~))/i],
  // Products and powers: `2*3*4`, `长*宽*高`, `x**2 + y**2`.
  [/^\*(?!\*)/, /[\p{L}\p{N})\]/]$/u],
  [/^\*\*(?=[\w(/.-])/, /[\w)\]/]$/],
  // Globs and the like: `*.py`, `COUNT(*)`, `**/*.ts`, `**/build/**`.
  [/^(?:\*(?=[.)/])|\*\*\/(?:[\w.-]+\/)*\*+)/],
  // A backslash escapes only what would be markup, and nothing in a Windows path or a regular expression.
  [/^\\(?:[^*_`|[\]#<>~$\n]|(?=\n))/],
  [/^\\[^`]/, /(?:\b[A-Za-z]:(?:\\\S*)?|\\[\p{L}\p{N}.\\]\S*)$/u],
];

export const lossless: MarkedExtension = {
  extensions: [
    {
      name: "literal",
      level: "inline",
      tokenizer(source, tokens) {
        for (const [start, before] of LITERALS) {
          const raw = start.exec(source)?.[0];
          if (!raw) continue;
          const written = tokens.slice(-8).map((token) => token.raw.slice(-80));
          if (!before || before.test(written.join(""))) return { type: "text", raw, text: raw };
        }
        return undefined;
      },
    },
  ],
  tokenizer: {
    // A definition is never drawn, and a footnote reads as one.
    def: () => undefined,
    url(source) {
      const end = /^(?:https?:|ftp:|www\.)/i.test(source) ? source.search(AFTER_ADDRESS) : -1;
      return Tokenizer.prototype.url.call(this, end < 0 ? source : source.slice(0, end));
    },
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

/** Cells beyond the header's would be dropped. Pipes in code or a formula become text, and then any that are still too many. */
function fit(row: string, columns: number): string {
  const inner = row
    .trim()
    .replace(/^\|/, "")
    .replace(/\\.|\|$/g, (match) => (match === "|" ? "" : match));
  if (escapePipes(inner, columns - 1) === inner) return row;
  const protectedSpans = inner.replace(CODE_OR_FORMULA, (span) => escapePipes(span, 0));
  return `|${escapePipes(protectedSpans, columns - 1)} |`;
}

function escapePipes(text: string, spared: number): string {
  let seen = 0;
  return text.replace(PIPE, (match) => (match === "|" && ++seen > spared ? "\\|" : match));
}
