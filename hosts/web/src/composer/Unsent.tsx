import { type Prompt, YuukiError } from "@yuuki/client";
import { Paperclip, Trash2, X } from "lucide-react";
import { t } from "../labels";
import { Button, IconButton } from "../parts/controls";
import { useConnected } from "../state/connection";
import { edit, outbox, usePrompts } from "../state/outbox";
import { show } from "../state/place";
import { useUnsettled } from "../state/records";
import { complain, messageOf } from "../state/toasts";
import { Sentence } from "../text/Label";
import { focusComposer } from "./focus";

/** The prompts that the runtime does not have. */
export function Unsent({ sessionId }: { sessionId?: string }) {
  // A record is drawn at once, but the outbox forgets its prompt only when the database has committed.
  const arrived = useUnsettled(sessionId).flatMap((record) => ("key" in record ? record.key : []));
  const unsent = usePrompts().filter(({ key, state }) => state !== "delivered" && !arrived.includes(key));
  const here = unsent.filter((prompt) => outbox.sessionOf(prompt) === sessionId);
  const [other] = unsent.filter((prompt) => !here.includes(prompt));
  if (unsent.length === 0) return null;
  return (
    <div className="waiting-text unsent" aria-live="polite">
      {here.map((prompt) => (
        <UnsentRow key={prompt.key} prompt={prompt} />
      ))}
      {other && (
        <div className="late">
          <Button className="link" onClick={() => show(outbox.sessionOf(other))}>
            {t.elsewhere(unsent.length - here.length)}
          </Button>
        </div>
      )}
    </div>
  );
}

function UnsentRow({ prompt }: { prompt: Prompt }) {
  const { key, state, text, attachments, error, questionId } = prompt;
  const offline = !useConnected();
  if (state === "delivered") return null;
  // An answer has no key by which the runtime could refuse a late copy.
  const canTakeBack = state === "waiting" || (state === "sending" && !questionId);
  const takeBack = () => outbox.takeBack(key).catch(complain);
  const discard = () => outbox.remove(key).catch(complain);
  return (
    <div data-testid="unsent" data-status={state} className={state === "returned" || offline ? "" : "late"}>
      <div className="cluster">
        <span className="tag">{state === "sending" && offline ? t.unconfirmed : t.promptStates[state]}</span>
        <Summary text={text} attachments={attachments} />
        {canTakeBack && <IconButton className="small" icon={X} label={t.takeBack} onClick={takeBack} />}
        {state === "returned" && (
          <>
            <Button className="link" onClick={() => edit(prompt).then(() => focusComposer(), complain)}>
              {t.edit}
            </Button>
            <IconButton className="small" icon={Trash2} label={t.discard} onClick={discard} />
          </>
        )}
      </div>
      {state === "returned" && error && (
        <Sentence className="bad" text={messageOf(new YuukiError(error.code, error.message))} />
      )}
    </div>
  );
}

export function Summary({ text, attachments }: { text: string; attachments?: { name: string }[] }) {
  return (
    <>
      <span className={`clip grow ${text.startsWith("!") ? "mono" : ""}`}>{text.slice(0, 300)}</span>
      {!!attachments?.length && (
        <span className="cluster files">
          <Paperclip />
          <span className="clip">{attachments.map(({ name }) => name).join(", ")}</span>
        </span>
      )}
    </>
  );
}
