import { splitAtHidden } from "./hidden";

/** Text that must read as what it is: each hidden character is spelled out. */
export function Exact({ text }: { text: string }) {
  return splitAtHidden(text).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <mark key={index} className="hidden-character">
        U+{part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}
      </mark>
    ),
  );
}
