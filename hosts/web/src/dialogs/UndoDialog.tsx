import type { Run } from "@yuuki/client";
import { useState } from "react";
import { t } from "../labels";
import { useAction, useAnswer } from "../parts/async";
import { Problem } from "../parts/Problem";
import { client } from "../state/connection";
import { takeBack, wasTyped } from "../state/unsettled";
import { Report } from "../transcript/Blocks";
import { Actions, closeDialog, Dialog } from "./Dialog";

export function UndoDialog({ run }: { run: Run }) {
  const [parts, setParts] = useState({ files: true, chat: true });
  const anything = parts.files || parts.chat;
  const rewind = (preview: boolean) =>
    client.request("session.rewind", { sessionId: run.sessionId, runId: run.id, ...parts, preview });
  const { value, error } = useAnswer(async () => anything && { parts, report: await rewind(true) }, [parts]);
  // A preview of other choices must not stand for these.
  const preview = value && value.parts === parts ? value.report : undefined;
  const action = useAction();
  async function undo() {
    await rewind(false);
    if (parts.chat && wasTyped(run)) takeBack(run);
    closeDialog();
  }
  return (
    <Dialog title={t.undoTitle}>
      <p>{t.undoText}</p>
      <div className="cluster parts">
        {(["files", "chat"] as const).map((part) => (
          <label key={part} className="cluster">
            <input
              type="checkbox"
              checked={parts[part]}
              onChange={(event) => setParts({ ...parts, [part]: event.target.checked })}
            />
            {part === "files" ? t.undoFiles : t.undoChat}
          </label>
        ))}
      </div>
      {preview && (
        <div className="preview stack">
          {parts.files && <Report report={preview} headings={t.preview} />}
          {parts.chat && <p className="faint">{t.recordsChanged(preview.recordsRemoved, preview.recordsRestored)}</p>}
        </div>
      )}
      <Problem text={action.error ?? error} />
      <Actions>
        <button
          type="button"
          className="button primary"
          disabled={!preview || action.busy}
          onClick={() => action.run(undo)}
        >
          {t.undo}
        </button>
      </Actions>
    </Dialog>
  );
}
