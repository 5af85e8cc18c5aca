/** Records that take one quiet line. */

import type { Approval, Notice, Question, Run, Steer } from "@yuuki/client";
import { CornerUpLeft, Info, MessageCircleQuestion, ShieldCheck, ShieldX } from "lucide-react";
import { Retry } from "../composer/Retry";
import { TrustLink } from "../dialogs/SettingsDialog";
import { named, t } from "../labels";
import { joined } from "../labels/format";
import { Button } from "../parts/controls";
import { Aside } from "../parts/Fold";
import { client } from "../state/connection";
import { useInDraft } from "../state/drafts";
import { outbox, usePrompts } from "../state/outbox";
import { useIds } from "../state/records";
import { Sentence } from "../text/Label";
import { marks } from "./marks";

export function ApprovalLine({ approval }: { approval: Approval }) {
  return (
    <p className="line" {...marks(approval)}>
      {approval.status === "allowed" ? <ShieldCheck /> : <ShieldX />}
      {joined(approval.ending || approval.status, approval.note)}
    </p>
  );
}

export function QuestionLine({ question }: { question: Question }) {
  return (
    <p className="line" {...marks(question)}>
      <MessageCircleQuestion />
      {joined(question.shown?.text ?? question.text, question.answer ?? named(t.status, question.status))}
    </p>
  );
}

export function NoticeLine({ notice }: { notice: Notice }) {
  return (
    <div className="line" {...marks(notice)}>
      <Info />
      <div className="grow">
        <Sentence className="plain" text={notice.text} />
        <Retry after={notice} />
        {notice.kind === "extension" && <TrustLink notice={notice} />}
        {notice.total ? <progress value={notice.done ?? 0} max={notice.total} /> : null}
        <Aside id={notice.id} head={t.summary} text={notice.summary} />
      </div>
    </div>
  );
}

const contentOf = (record: Run | Steer) =>
  JSON.stringify([record.text, ...((record.type === "run" && record.attachments) || []).map(({ name }) => name)]);

/** A later prompt that is the same stands for this one, whether it ran or came back too. */
export function UnsentLine({ record }: { record: Run | Steer }) {
  const resent = useIds(record.sessionId)
    .map((id) => client.view.get(id))
    .filter((each) => each?.type === "run" || each?.type === "steer")
    .some((each) => each.pos > record.pos && contentOf(each) === contentOf(record));
  const inDraft = useInDraft(record.sessionId, record.text);
  const listed = usePrompts((prompts) => prompts.some(({ key }) => key.endsWith(`.${record.id}`)));
  if (resent || listed) return null;
  return (
    <p className="line" {...marks(record)}>
      <CornerUpLeft />
      <span className="clip">{joined(t.notSent, record.text.slice(0, 300))}</span>
      {!inDraft && (
        <Button className="link" onClick={() => outbox.bringBack(record)}>
          {t.backToDraft}
        </Button>
      )}
    </p>
  );
}
