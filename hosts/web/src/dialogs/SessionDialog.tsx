import type { Session } from "@yuuki/client";
import { useState } from "react";
import { t } from "../labels";
import { count, usageLine } from "../labels/format";
import { useAction } from "../parts/async";
import { Form } from "../parts/Form";
import { Pair } from "../parts/Pair";
import { Problem } from "../parts/Problem";
import { client } from "../state/connection";
import { show } from "../state/place";
import { useRecord } from "../state/records";
import { inform } from "../state/toasts";
import { Actions, closeDialog, Dialog, openDialog } from "./Dialog";
import { WorkspaceDialog } from "./WorkspaceDialog";

export function SessionDialog({ sessionId }: { sessionId: string }) {
  const session = useRecord<Session>(sessionId);
  const [title, setTitle] = useState(session?.title ?? "");
  const { run, busy, error } = useAction();
  const finish = (action: () => Promise<unknown>) => () => run(() => action().then(closeDialog));
  const { context, workspace } = session ?? {};
  return (
    <Dialog title={t.sessionDetails}>
      <Form className="cluster" onSubmit={finish(() => client.request("session.update", { sessionId, title }))}>
        <input
          className="input"
          aria-label={t.title}
          value={title}
          onChange={(event) => setTitle(event.target.value)}
        />
        <button type="submit" className="button" disabled={busy || title === session?.title}>
          {t.save}
        </button>
      </Form>
      <section>
        <Pair name={t.workspace}>
          <button type="button" className="link" onClick={() => openDialog(<WorkspaceDialog start={workspace} />)}>
            {workspace}
          </button>
        </Pair>
        <Pair name={t.model}>{session?.model ?? "–"}</Pair>
        <Pair name={t.usage}>{usageLine(session?.usage) || "–"}</Pair>
        <Pair
          name={t.context}
        >{`${context?.estimated ? "≈ " : ""}${count(context?.tokens)}${context?.window ? ` / ${count(context.window)}` : ""}`}</Pair>
      </section>
      <Problem text={error} />
      <div className="cluster wrap">
        <button
          type="button"
          className="button"
          disabled={busy}
          onClick={finish(async () => show((await client.request("session.fork", { sessionId })).sessionId))}
        >
          {t.fork}
        </button>
        <button
          type="button"
          className="button"
          disabled={busy}
          onClick={finish(() => client.request("session.compact", { sessionId }))}
        >
          {t.compact}
        </button>
        <span className="grow" />
        <button
          type="button"
          className="button danger"
          onClick={() => openDialog(<DeleteDialog sessionId={sessionId} />)}
        >
          {t.delete}
        </button>
      </div>
    </Dialog>
  );
}

function DeleteDialog({ sessionId }: { sessionId: string }) {
  const { run, busy, error } = useAction();
  async function remove() {
    const { keptWorktrees } = await client.request("session.delete", { sessionId });
    if (keptWorktrees?.length) inform(keptWorktrees.map(({ text }) => text).join("\n"));
    closeDialog();
  }
  return (
    <Dialog title={t.delete}>
      <p>{t.deleteWarning}</p>
      <Problem text={error} />
      <Actions>
        <button type="button" className="button danger" disabled={busy} onClick={() => run(remove)}>
          {t.deleteForGood}
        </button>
      </Actions>
    </Dialog>
  );
}
