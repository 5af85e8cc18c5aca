import { isActive, type Notice, neverSent, type Run } from "@yuuki/client";
import { RotateCw } from "lucide-react";
import { t } from "../labels";
import { useAction } from "../parts/async";
import { Button, Problem } from "../parts/controls";
import { client } from "../state/connection";
import { useIds, useUnsettled } from "../state/records";

/** For a run that ended badly, or a notice that a run waits for its provider. */
export function Retry({ after }: { after: Run | Notice }) {
  const offered = after.type === "run" ? after.retryable : ["silent", "retry"].includes(after.kind);
  return offered ? <RetryIfLatest after={after} /> : null;
}

function RetryIfLatest({ after }: { after: Run | Notice }) {
  const { sessionId } = after;
  const ids = useIds(sessionId);
  const active = useUnsettled(sessionId).find(isActive);
  const { run, busy, error } = useAction();
  const newer = ids.slice(ids.lastIndexOf(after.id) + 1).flatMap((id) => client.view.get(id) ?? []);
  const applies =
    after.type === "run"
      ? !active && !newer.some((each) => each.type === "run" && !each.kind && !neverSent(each))
      : active?.id === after.runId &&
        (after.kind === "silent" || newer.every(({ type }) => ["run", "steer"].includes(type)));
  if (!applies) return null;
  return (
    <div className="retry">
      <Button disabled={busy} onClick={() => run(() => client.requestOnce("run.retry", { sessionId }))}>
        <RotateCw /> {t.retryRun}
      </Button>
      <Problem text={error} />
    </div>
  );
}
