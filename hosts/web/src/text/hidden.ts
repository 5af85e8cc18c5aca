/** Which characters a reader cannot see. The rules are those of `yuuki_runtime/system/text.py`. */

// The places where such a character is part of ordinary writing.
const ORDINARY = [
  // Emoji: a keycap, the three flags that are made of tags, a choice of style, and two joined into one.
  /[#*0-9]\ufe0f\u20e3/u,
  /\u{1f3f4}\u{e0067}\u{e0062}(?:\u{e0065}\u{e006e}\u{e0067}|\u{e0073}\u{e0063}\u{e0074}|\u{e0077}\u{e006c}\u{e0073})\u{e007f}/u,
  /(?:\ufe0e|\ufe0f)(?<=\p{Extended_Pictographic}.)/u,
  /\u200d(?<=\p{Extended_Pictographic}(?:\ufe0f|\p{Emoji_Modifier})?.)(?=\p{Extended_Pictographic})/u,
  // A joiner inside a word of the scripts from Arabic to Sinhala.
  /(?:\u200c|\u200d)(?<=[\p{L}\p{M}\p{N}].)(?=[\u0600-\u0dff])(?=[\p{L}\p{M}])/u,
  // The wide space of Chinese, but never before ASCII punctuation: a shell starts no comment after it.
  /\u3000(?<!\u3000.)\u3000*(?=[^\p{ASCII}\u3000])/u,
  /\u3000(?<=[^\p{ASCII}\u3000].)\u3000*(?=[A-Za-z0-9\n]|$)/u,
];
const HIDDEN = /([\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])(?<![ \n\t])/u;
const EITHER = new RegExp(`(${ORDINARY.map(({ source }) => source).join("|")})|${HIDDEN.source}`, "u");
// A line of a hunk that ends in a bare LF. The last line of a file may have no ending at all.
const LF_LINE = /\n(?!--- |\+\+\+ )[-+ ][^\n]*(?<!\r)\n(?!\\)/;

/** The text in threes: what is plain, what only seems hidden, and a hidden character. One of the last two is absent. */
export const splitAtHidden = (text: string): (string | undefined)[] => text.split(EITHER);

/** As the runtime spells it. */
export function spelled(character: string): string {
  const hex = (character.codePointAt(0) ?? 0).toString(16);
  const [letter, digits] = hex.length <= 2 ? ["x", 2] : hex.length <= 4 ? ["u", 4] : ["U", 8];
  return character === "\r" ? "\\r" : `\\${letter}${hex.padStart(digits, "0")}`;
}

/** Drops the CRs of each hunk whose lines all end in CRLF. Where the endings differ, they are part of the change. */
export const withoutCrlf = (diff: string) =>
  diff
    .split(/(?<=\n)(?=@@ )/)
    .map((hunk) => (LF_LINE.test(hunk) ? hunk : hunk.replaceAll("\r\n", "\n")))
    .join("");
