import type { ToolCall } from "@yuuki/client";
import { t } from "../labels";
import { Button } from "../parts/controls";
import { Fold } from "../parts/Fold";
import { Counts } from "../review/FileChange";
import { client, tell } from "../state/connection";
import { Sentence } from "../text/Label";
import { Output } from "../text/Output";
import { CutNote } from "./Artifacts";
import { lookOf } from "./displays";
import { marks } from "./marks";
import { Status } from "./Status";

export function ToolBlock({ call }: { call: ToolCall }) {
  const { icon: Icon, shown, repeats, open } = lookOf(call);
  // A denial is said once: by the answer's line below, or else by the ending.
  const answered = call.status === "denied" && wasDeniedByUser(call);
  const head = (
    <>
      <Icon />
      <span className="subject clip grow" title={call.name}>
        {call.title || call.name}
      </span>
      {call.display?.kind === "diff" ? (
        <Counts {...call.display} />
      ) : (
        call.outcome && <span className="faint figures">{call.outcome}</span>
      )}
      <Status status={call.status} quiet={call.status === "denied" && (answered || Boolean(call.ending))} />
    </>
  );
  return (
    <div className="block" {...marks(call)}>
      <Fold id={call.id} head={head} open={open}>
        {shown}
        {!repeats && <Output text={call.output} live={call.status === "running"} />}
        <CutNote cut={call.cut} />
      </Fold>
      {!answered && <Sentence className="call-ending" text={call.ending} />}
      {call.status === "unknown" && <Verdict call={call} />}
    </div>
  );
}

/** The answer is recorded before the call ends. */
function wasDeniedByUser(call: ToolCall): boolean {
  const approvals = client.view.records(call.sessionId).filter((each) => each.type === "approval");
  return approvals.some(({ toolId, status, unattended }) => toolId === call.id && status === "denied" && !unattended);
}

function Verdict({ call }: { call: ToolCall }) {
  function choice(happened: boolean) {
    const chosen = call.resolution?.happened === happened;
    const resolve = () => tell("tool.resolve", { toolId: call.id, happened });
    return (
      <Button className={chosen ? "button primary" : "button"} aria-pressed={chosen} onClick={resolve}>
        {happened ? t.happened : t.didNotHappen}
      </Button>
    );
  }
  return (
    <div className="verdict stack">
      <p>{t.unknownOutcome}</p>
      <div className="cluster wrap">
        {choice(true)}
        {choice(false)}
      </div>
    </div>
  );
}
