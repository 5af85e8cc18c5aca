import type { ReactNode } from "react";

/** A name on the left, and its value or control on the right. */
export function Pair({ name, children }: { name: string; children: ReactNode }) {
  return (
    <div className="pair-of">
      <span>{name}</span>
      <span className="cluster">{children}</span>
    </div>
  );
}
