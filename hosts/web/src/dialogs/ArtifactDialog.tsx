import type { ArtifactPage } from "@yuuki/client";
import { useEffect, useState } from "react";
import { t } from "../labels";
import { useAction } from "../parts/async";
import { Button, Problem } from "../parts/controls";
import { client } from "../state/connection";
import { Exact } from "../text/Exact";
import { Dialog } from "./Dialog";

export function ArtifactDialog({ artifactId }: { artifactId: string }) {
  const [pages, setPages] = useState<ArtifactPage[]>([]);
  const { run, busy, error } = useAction();
  const offset = pages.length ? pages.at(-1)?.next : 0;
  const readOn = () =>
    run(async () => setPages([...pages, await client.request("artifact.read", { artifactId, offset: offset ?? 0 })]));
  // biome-ignore lint/correctness/useExhaustiveDependencies: only the first page comes unasked
  useEffect(() => void readOn(), []);
  return (
    <Dialog title={t.fullText} size="wide">
      <pre className="output">
        {pages.map((page) => (
          <Exact key={page.offset} text={page.text} />
        ))}
      </pre>
      <Problem text={error} />
      {offset != null && (
        <Button disabled={busy} onClick={readOn}>
          {busy ? t.loading : t.showMore}
        </Button>
      )}
    </Dialog>
  );
}
