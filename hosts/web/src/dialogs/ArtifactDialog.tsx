import type { ArtifactPage } from "@yuuki/client";
import { t } from "../labels";
import { usePages } from "../parts/async";
import { Button, Problem } from "../parts/controls";
import { client } from "../state/connection";
import { Exact } from "../text/Exact";
import { Dialog } from "./Dialog";

export function ArtifactDialog({ artifactId }: { artifactId: string }) {
  async function read(soFar: ArtifactPage[] = []) {
    return [...soFar, await client.request("artifact.read", { artifactId, offset: soFar.at(-1)?.next ?? 0 })];
  }
  const { value: pages = [], error, busy, readOn } = usePages(read, [artifactId]);
  return (
    <Dialog title={t.fullText} size="wide">
      <pre className="output">
        {pages.map((page) => (
          <Exact key={page.offset} text={page.text} />
        ))}
      </pre>
      <Problem text={error} />
      {pages.at(-1)?.next !== null && (
        <Button disabled={busy} onClick={readOn}>
          {busy ? t.loading : t.showMore}
        </Button>
      )}
    </Dialog>
  );
}
