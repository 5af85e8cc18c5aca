import type { Approval, ApprovalRespond } from "@yuuki/client";
import { ShieldQuestion } from "lucide-react";
import { useState } from "react";
import { named, t } from "../labels";
import { useAnswer } from "../parts/async";
import { Button, Checkbox, Form, Problem } from "../parts/controls";
import { client, isAdmin } from "../state/connection";
import { useDraft } from "../state/drafts";
import { Diff } from "../text/Diff";
import { Sentence } from "../text/Label";
import { Markdown } from "../text/Markdown";
import { useAnswering } from "./answering";
import { ReplyInput, RequestCard } from "./RequestCard";

export function ApprovalCard({ approval }: { approval: Approval }) {
  const { command, sandboxed } = approval;
  const note = useDraft(approval.id).text;
  const { answer, disabled, error } = useAnswering();
  const respond = (fields: Pick<ApprovalRespond, "allow" | "scope" | "wider" | "note">) =>
    answer(() => client.request("approval.respond", { approvalId: approval.id, ...fields }));
  // Kept here, since the answers are drawn anew when the card is opened.
  const [wider, setWider] = useState(false);
  const scopes = Object.keys(approval.scopes).filter((scope) => scope !== "user" || isAdmin());
  const offers = [approval.words?.grants, approval.words?.wider].filter(Boolean);
  const where = <span className={sandboxed ? "tag" : "tag warn"}>{sandboxed ? t.sandboxed : t.unsandboxed}</span>;
  const offer = (isWider: boolean) => (
    <Checkbox
      type="radio"
      name="grants"
      data-testid={isWider ? "grants-wider" : "grants-exact"}
      checked={wider === isWider}
      onChange={() => setWider(isWider)}
    >
      <code>{offers[Number(isWider)]}</code>
    </Checkbox>
  );
  const allow = (scope: string) =>
    respond({ allow: true, scope: scope as ApprovalRespond["scope"], wider: wider && scope !== "once" });
  const answers = (
    <>
      {approval.adminOnly && !isAdmin() ? (
        <p className="faint warn">{t.adminApproves}</p>
      ) : (
        <>
          {offers.length > 0 && (
            <fieldset className="grants" id="grants" aria-label={t.remembers}>
              <span className="faint">{t.remembers}</span>
              {offers.length === 1 ? <code>{offers[0]}</code> : offer(false)}
              {offers.length > 1 && offer(true)}
            </fieldset>
          )}
          <div className="scopes">
            {scopes.map((scope) => (
              <Button
                key={scope}
                className={scope === "once" ? "button primary" : "button"}
                data-testid={`allow-${scope}`}
                aria-describedby={scope === "once" ? undefined : "grants"}
                disabled={disabled}
                onClick={() => allow(scope)}
              >
                {approval.kind === "plan" && scope === "once" ? t.goAhead : named(t.scopes, scope)}
              </Button>
            ))}
          </div>
        </>
      )}
      <Form className="cluster" onSubmit={() => respond({ allow: false, note: note.trim() || undefined })}>
        <ReplyInput id={approval.id} label={t.denyNote} disabled={disabled} />
        <Button type="submit" className="button danger" data-testid="deny" disabled={disabled}>
          {t.deny}
        </Button>
      </Form>
      <Problem text={error} />
    </>
  );
  return (
    <RequestCard
      record={approval}
      icon={ShieldQuestion}
      tags={command != null && where}
      whole={approval.cut ? <Uncut approval={approval} /> : undefined}
      answers={answers}
    >
      <Asked approval={approval} />
    </RequestCard>
  );
}

function Asked({ approval }: { approval: Approval }) {
  const { kind, command, path, url, text, diff, reason, words } = { ...approval, ...approval.shown };
  const isPlan = kind === "plan";
  const subjects = [path, url, command, words?.access?.join("\n"), isPlan ? null : text].filter((x) => x != null);
  return (
    <>
      <Sentence className="reason" text={reason} />
      {words?.risk && <p className="reason">{words.risk}</p>}
      {(subjects.length > 0 || diff) && (
        <div className="subject">
          {subjects.map((each, index) => (
            <pre key={index} className="output">
              {each}
            </pre>
          ))}
          {diff && <Diff diff={diff} />}
        </div>
      )}
      {isPlan && text && <Markdown text={text} owner={approval} />}
      {kind === "connection" && <p className="faint">{words?.place}</p>}
    </>
  );
}

/** With the fields that were too long for the record read back whole. */
function Uncut({ approval }: { approval: Approval }) {
  const { value, error } = useAnswer(
    () => client.readWhole(approval, ["command", "diff", "text", "url", "reason", "shown", "words"]),
    [approval.id],
  );
  return (
    <>
      <Problem text={error} />
      {value || error ? <Asked approval={value ?? approval} /> : <p className="faint">{t.loading}</p>}
    </>
  );
}
