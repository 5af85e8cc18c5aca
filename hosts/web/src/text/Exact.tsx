import { spelled, splitAtHidden } from "./hidden";

/** Text that must read as what it is: each hidden character is spelled out. */
export function Exact({ text }: { text: string }) {
  return splitAtHidden(text).map((part, index) =>
    index % 3 < 2 || !part ? (
      part
    ) : (
      <mark key={index} className="hidden-character">
        {spelled(part)}
      </mark>
    ),
  );
}
