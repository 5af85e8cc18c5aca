import type { Session } from "@yuuki/client";
import { useState } from "react";
import { t } from "../labels";
import { count } from "../labels/format";
import { useAction } from "../parts/async";
import { CopyButton } from "../parts/CopyButton";
import { Button, Form, Input, Pair, Problem } from "../parts/controls";
import { addressOf, overBridge } from "../state/address";
import { client } from "../state/connection";
import { closeDialogs } from "../state/dialogs";
import { show } from "../state/place";
import { useRecord } from "../state/records";
import { inform } from "../state/toasts";
import { ContextDialog } from "./ContextDialog";
import { ConfirmButton, Dialog } from "./Dialog";
import { WorkspaceDialog } from "./WorkspaceDialog";

const FORMATS = { markdown: "Markdown", jsonl: "JSONL" };
type Format = keyof typeof FORMATS;

const DOWNLOAD_MS = 60_000;

function saveFile(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  // The browser mends the characters that a file's name cannot have.
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

const filled = ({ estimated, tokens, window }: NonNullable<Session["context"]>) =>
  `${estimated ? "≈ " : ""}${count(tokens)}${window ? ` / ${count(window)}` : ""}`;

export function SessionDialog({ sessionId }: { sessionId: string }) {
  const session = useRecord<Session>(sessionId);
  const [title, setTitle] = useState(session?.title ?? "");
  const name = session?.title || t.untitled;
  const { run, busy, error } = useAction();
  const finish = (action: () => Promise<unknown>) => () => run(() => action().then(closeDialogs));
  const fork = async () => show((await client.request("session.fork", { sessionId })).sessionId);
  async function remove() {
    const { keptWorktrees } = await client.request("session.delete", { sessionId });
    if (keptWorktrees?.length) inform(keptWorktrees.map(({ text }) => text).join("\n"));
    closeDialogs();
  }
  async function exported(format: Format): Promise<string> {
    const { text, artifactId } = await client.request("session.export", { sessionId, format });
    return artifactId ? client.readArtifact(artifactId) : (text ?? "");
  }
  async function download(format: Format) {
    saveFile(`${name}.${format === "jsonl" ? "jsonl" : "md"}`, await exported(format));
  }
  const { context, workspace } = session ?? {};

  return (
    <Dialog title={t.sessionDetails}>
      <Form className="cluster" onSubmit={finish(() => client.request("session.update", { sessionId, title }))}>
        <Input aria-label={t.title} value={title} onChange={setTitle} />
        <Button type="submit" disabled={busy || title === session?.title}>
          {t.save}
        </Button>
      </Form>
      <section>
        <Pair name={t.workspace}>
          <Button className="link" dialog={<WorkspaceDialog start={workspace} />}>
            {workspace}
          </Button>
        </Pair>
        <Pair name={t.model}>{session?.model ?? "–"}</Pair>
        <Pair name={t.usage}>{session?.spent || "–"}</Pair>
        <Pair name={t.context}>
          <Button className="link" title={t.showContext} dialog={<ContextDialog sessionId={sessionId} />}>
            {context ? filled(context) : t.showContext}
          </Button>
        </Pair>
        {!overBridge && (
          <Pair name={t.link}>
            <span className="clip faint">{addressOf(sessionId)}</span>
            <CopyButton text={() => addressOf(sessionId)} />
          </Pair>
        )}
      </section>
      <section>
        <Pair name={t.exportAs}>
          {(Object.keys(FORMATS) as Format[]).map((format) => (
            <Button key={format} disabled={busy} onClick={() => run(() => download(format))}>
              {FORMATS[format]}
            </Button>
          ))}
          <CopyButton text={() => exported("markdown")} />
        </Pair>
      </section>
      <Problem text={error} />
      <div className="cluster wrap">
        <Button disabled={busy} onClick={finish(fork)}>
          {t.fork}
        </Button>
        <Button disabled={busy} onClick={finish(() => client.request("session.compact", { sessionId }))}>
          {t.compact}
        </Button>
        <span className="grow" />
        <ConfirmButton verb={t.delete} subject={name} warning={t.deleteWarning} action={remove} />
      </div>
    </Dialog>
  );
}
