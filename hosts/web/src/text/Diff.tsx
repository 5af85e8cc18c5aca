import { memo } from "react";
import { Exact } from "./Exact";
import { linesOf } from "./lines";

/** A unified diff, of one file or several. Every line of it is drawn, so that nothing can hide as a header. */
export const Diff = memo(({ diff }: { diff: string }) => (
  <pre className="diff">
    {linesOf(diff).map(({ kind, raw }, index) => (
      <div key={index} className={kind}>
        <Exact text={raw || " "} />
      </div>
    ))}
  </pre>
));
