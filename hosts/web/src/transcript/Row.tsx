import { type AnyRecord, neverSent, type Run, type Steer } from "@yuuki/client";
import { memo } from "react";
import { Boundary } from "../parts/Boundary";
import { client } from "../state/connection";
import { useIds, useRecord } from "../state/records";
import { JobBlock, PlanBlock, RewindBlock } from "./Blocks";
import { Ending } from "./Ending";
import { ApprovalLine, NoticeLine, QuestionLine, UnsentLine } from "./Lines";
import { MessageRow } from "./MessageRow";
import { ToolBlock } from "./ToolBlock";

export const Row = memo(({ id }: { id: string }) => {
  const record = useRecord(id);
  return record && !record.removed ? <Boundary>{draw(record)}</Boundary> : null;
});

/** What is queued or pending is in the dock. A delivered steer has become a message. */
function draw(record: AnyRecord) {
  switch (record.type) {
    case "message":
      return <MessageRow message={record} />;
    case "tool":
      return <ToolBlock call={record} />;
    case "run":
      return neverSent(record) ? (
        <UnlessResent record={record} />
      ) : (
        record.status !== "queued" && <Ending run={record} />
      );
    case "steer":
      return neverSent(record) && <UnlessResent record={record} />;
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

const contentOf = (record: Run | Steer) =>
  JSON.stringify([record.text, ...((record.type === "run" && record.attachments) || []).map(({ name }) => name)]);

/** A later prompt that is the same stands for this one, whether it ran or came back too. */
function UnlessResent({ record }: { record: Run | Steer }) {
  const resent = useIds(record.sessionId).some((id) => {
    const each = client.view.get(id);
    return (
      (each?.type === "run" || each?.type === "steer") && each.pos > record.pos && contentOf(each) === contentOf(record)
    );
  });
  return !resent && <UnsentLine record={record} />;
}
