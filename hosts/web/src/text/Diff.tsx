import { memo } from "react";
import { Exact } from "./Exact";
import { withoutCrlf } from "./hidden";

/** A unified diff. Every line of it is drawn, so that nothing can hide as a header. */
export const Diff = memo(({ diff }: { diff: string }) => {
  const lines = withoutCrlf(diff).replace(/\n$/, "").split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const kind = (line: string, index: number) =>
    index < firstHunk ? "meta" : ({ "+": "added", "-": "removed", " ": "" }[line.charAt(0)] ?? "meta");
  return (
    <pre className="diff">
      {lines.map((line, index) => (
        <div key={index} className={kind(line, index)}>
          <Exact text={line || " "} />
        </div>
      ))}
    </pre>
  );
});
