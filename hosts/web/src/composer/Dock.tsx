import type { Run, Steer } from "@yuuki/client";
import { X } from "lucide-react";
import { t } from "../labels";
import { IconButton } from "../parts/IconButton";
import { tell } from "../state/connection";
import { isActive, useUnsettled } from "../state/unsettled";
import { marks } from "../transcript/marks";
import { ApprovalCard } from "./ApprovalCard";
import { Composer } from "./Composer";
import { QuestionCard } from "./QuestionCard";

/** What waits for the user, or for its turn. It stays in sight wherever the transcript is scrolled. */
export function Dock({ sessionId }: { sessionId?: string }) {
  const open = useUnsettled(sessionId);
  const waiting = open.filter((x): x is Run | Steer => x.type === "steer" || x.status === "queued");
  return (
    <div className="dock column">
      {waiting.length > 0 && <div className="waiting-text">{waiting.map(waitingRow)}</div>}
      {open.map((record) =>
        record.type === "approval" ? (
          <ApprovalCard key={record.id} approval={record} />
        ) : (
          record.type === "question" && <QuestionCard key={record.id} question={record} />
        ),
      )}
      <Composer sessionId={sessionId} run={open.find(isActive)} />
    </div>
  );
}

function waitingRow(record: Run | Steer) {
  const { id, type, text } = record;
  const withdraw = () => (type === "run" ? tell("run.cancel", { runId: id }) : tell("steer.withdraw", { steerId: id }));
  return (
    <div key={id} className="cluster" {...marks(record)}>
      <span className="tag">{type === "run" ? t.queued : t.steering}</span>
      <span className="clip grow">{text.slice(0, 300)}</span>
      <IconButton className="small" icon={X} label={t.takeBack} onClick={withdraw} />
    </div>
  );
}
