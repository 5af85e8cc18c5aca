import type { Result } from "@yuuki/client";
import { t } from "../../labels";
import { useAction } from "../../parts/async";
import { Button, Pair, Problem } from "../../parts/controls";
import { client } from "../../state/connection";
import { Sentence } from "../../text/Label";

// The button ends a dialog that scrolls, so its outcome would appear out of sight.
const reveal = (outcome: HTMLElement | null) => outcome?.scrollIntoView({ block: "nearest" });

export function UpdateCheck() {
  const { run, busy, value: result, error } = useAction<Result<"update.check">>();
  const { message, url, notes } = result ?? {};
  return (
    <>
      <Pair name={t.updates}>
        <Button disabled={busy} onClick={() => run(() => client.request("update.check"))}>
          {busy ? t.checkingForUpdate : t.checkForUpdate}
        </Button>
      </Pair>
      <Problem text={error} />
      <div ref={result || error ? reveal : undefined} className="stack" role="status" data-testid="update">
        <Sentence text={message} />
        {notes && <p className="faint">{notes}</p>}
        {/* The runtime passes on only a web address. */}
        {url && (
          <a href={url} title={url} target="_blank" rel="noopener noreferrer">
            {t.getUpdate}
          </a>
        )}
      </div>
    </>
  );
}
