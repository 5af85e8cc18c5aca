import type { Session } from "@yuuki/client";
import { t } from "../labels";
import { count } from "../labels/format";
import { useAction, useAnswer } from "../parts/async";
import { Button, Problem } from "../parts/controls";
import { client } from "../state/connection";
import { closeDialogs } from "../state/dialogs";
import { useRecord } from "../state/records";
import { Dialog } from "./Dialog";

export function ContextDialog({ sessionId }: { sessionId: string }) {
  const filled = useRecord<Session>(sessionId)?.context?.tokens;
  const { value, error } = useAnswer(() => client.request("session.context", { sessionId }), [filled]);
  const setup = useAnswer(() => client.request("setup.list", { sessionId }), [sessionId]);
  const leftOut = setup.value?.files.filter(({ state }) => state !== "in_force" && state !== "on_demand") ?? [];
  const workspace = useRecord<Session>(sessionId)?.workspace;
  const used = `${value?.estimated ? "≈ " : ""}${count(value?.tokens)}`;
  const action = useAction();
  const compact = () => client.request("session.compact", { sessionId }).then(closeDialogs);
  return (
    <Dialog title={t.context}>
      {!value && !error && <p className="faint">{t.loading}</p>}
      {value && (
        <>
          <div className="field">
            <p>{value.window ? t.contextUsed(used, count(value.window)) : t.contextTokens(used)}</p>
            {value.window ? <progress className="share" value={value.tokens} max={value.window} /> : null}
          </div>
          <div className="shares">
            {value.parts.map(({ label, tokens }, index) => (
              <div key={index}>
                <span>{label}</span>
                <progress className="share" value={tokens} max={value.tokens} />
                <span>{count(tokens)}</span>
              </div>
            ))}
          </div>
          <p className="faint">{t.contextEstimated}</p>
        </>
      )}
      {leftOut.length > 0 && (
        <details className="field">
          <summary>{t.contextLeftOut(leftOut.length)}</summary>
          {leftOut.map(({ path, detail }) => (
            <p key={path} style={{ overflowWrap: "anywhere" }}>
              <code>{path.replace(`${workspace}/`, "")}</code> <span className="faint">{detail.join(" · ")}</span>
            </p>
          ))}
        </details>
      )}
      <Problem text={error ?? setup.error ?? action.error} />
      <div className="actions cluster">
        <Button disabled={action.busy} onClick={() => action.run(compact)}>
          {t.compact}
        </Button>
      </div>
    </Dialog>
  );
}
