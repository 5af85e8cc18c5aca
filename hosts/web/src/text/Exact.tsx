// Controls, bidi marks, zero-width and other invisible characters, and spaces that only look like one.
const HIDDEN = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

export const hasHidden = (text: string) => HIDDEN.test(text);

/** Text that must read as what it is: each hidden character is spelled out. */
export function Exact({ text }: { text: string }) {
  return text.split(HIDDEN).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <mark key={index} className="hidden-character">
        U+{part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}
      </mark>
    ),
  );
}
