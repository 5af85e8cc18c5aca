import type { Result } from "@yuuki/client";
import { useEffect, useRef } from "react";
import { t } from "../../labels";
import { useAction } from "../../parts/async";
import { Button, Pair, Problem } from "../../parts/controls";
import { client } from "../../state/connection";
import { Label } from "../../text/Label";

export function UpdateCheck() {
  const { run, busy, value: result, error } = useAction<Result<"update.check">>();
  // The button ends a dialog that scrolls, so its outcome would appear out of sight.
  const outcome = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (result || error) outcome.current?.scrollIntoView({ block: "nearest" });
  }, [result, error]);
  const check = () => client.request("update.check");
  const { url, notes } = result?.status === "newer" ? result : { url: undefined, notes: undefined };
  return (
    <>
      <Pair name={t.updates}>
        <Button disabled={busy} onClick={() => run(check)}>
          {busy ? t.checkingForUpdate : t.checkForUpdate}
        </Button>
      </Pair>
      <Problem text={error} />
      <div ref={outcome} className="stack" role="status" data-testid="update">
        {result && (
          <p>
            <Label text={result.message} />
          </p>
        )}
        {notes && <p className="faint">{notes}</p>}
        {url && /^https?:\/\//i.test(url) && (
          <a href={url} title={url} target="_blank" rel="noopener noreferrer">
            {t.getUpdate}
          </a>
        )}
      </div>
    </>
  );
}
