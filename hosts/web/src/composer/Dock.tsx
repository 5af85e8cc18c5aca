import { isActive, type Run, type Steer } from "@yuuki/client";
import { X } from "lucide-react";
import { t } from "../labels";
import { IconButton } from "../parts/controls";
import { outbox } from "../state/outbox";
import { useUnsettled } from "../state/records";
import { useRequests } from "../state/requests";
import { complain } from "../state/toasts";
import { marks } from "../transcript/marks";
import { ApprovalCard } from "./ApprovalCard";
import { Composer } from "./Composer";
import { QuestionCard } from "./QuestionCard";
import { Summary, Unsent } from "./Unsent";

/** What waits for the user, or for its turn. It stays in sight wherever the transcript is scrolled. */
export function Dock({ sessionId }: { sessionId?: string }) {
  const open = useUnsettled(sessionId);
  const requests = useRequests(sessionId);
  const waiting = open.filter((x): x is Run | Steer => x.type === "steer" || x.status === "queued");
  return (
    <div className="dock column">
      {waiting.length > 0 && <div className="waiting-text">{waiting.map(waitingRow)}</div>}
      <Unsent sessionId={sessionId} />
      {requests.map((record) =>
        record.type === "approval" ? (
          <ApprovalCard key={record.id} approval={record} />
        ) : (
          <QuestionCard key={record.id} question={record} />
        ),
      )}
      <Composer sessionId={sessionId} run={open.find(isActive)} />
    </div>
  );
}

function waitingRow(record: Run | Steer) {
  const withdraw = () => outbox.withdraw(record).catch(complain);
  return (
    <div key={record.id} className="cluster" {...marks(record)}>
      <span className="tag">{record.type === "run" ? t.queued : t.steering}</span>
      <Summary text={record.text} attachments={record.type === "run" ? record.attachments : undefined} />
      <IconButton className="small" icon={X} label={t.takeBack} onClick={withdraw} />
    </div>
  );
}
