import { type AnyRecord, neverSent } from "@yuuki/client";
import { memo } from "react";
import { ErrorBoundary } from "react-error-boundary";
import { t } from "../labels";
import { useRecord } from "../state/records";
import { JobBlock, PlanBlock, RewindBlock } from "./Blocks";
import { Ending } from "./Ending";
import { ApprovalLine, NoticeLine, QuestionLine, UnsentLine } from "./Lines";
import { FromModel, FromUser } from "./MessageRow";
import { ToolBlock } from "./ToolBlock";

// One record that cannot be drawn must not take the page with it.
const undrawn = <p className="line">{t.cannotDraw}</p>;

export const Row = memo(({ id }: { id: string }) => {
  const record = useRecord(id);
  return record && !record.removed ? <ErrorBoundary fallback={undrawn}>{draw(record)}</ErrorBoundary> : null;
});

/** What is queued or pending is in the dock. A delivered steer has become a message. */
function draw(record: AnyRecord) {
  switch (record.type) {
    case "message":
      return record.role === "user" ? <FromUser message={record} /> : <FromModel message={record} />;
    case "tool":
      return <ToolBlock call={record} />;
    case "run":
      if (neverSent(record)) return <UnsentLine record={record} />;
      return record.status !== "queued" && <Ending run={record} />;
    case "steer":
      return neverSent(record) && <UnsentLine record={record} />;
    case "approval":
      return record.status !== "pending" && <ApprovalLine approval={record} />;
    case "question":
      return record.status !== "pending" && <QuestionLine question={record} />;
    case "plan":
      return <PlanBlock plan={record} />;
    case "job":
      return <JobBlock job={record} />;
    case "rewind":
      return <RewindBlock rewind={record} />;
    case "notice":
      return <NoticeLine notice={record} />;
    default:
      return null;
  }
}
