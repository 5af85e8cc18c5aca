import { codeOf, type FileDiff, previewRewind, type RewindChoice, type Run, wasTyped } from "@yuuki/client";
import { useState } from "react";
import { Actions, Dialog } from "../dialogs/Dialog";
import { t } from "../labels";
import { useAnswer } from "../parts/async";
import { Checkbox, Problem } from "../parts/controls";
import { Fold } from "../parts/Fold";
import { client } from "../state/connection";
import { closeDialogs } from "../state/dialogs";
import { outbox } from "../state/outbox";
import { Exact } from "../text/Exact";
import { ChangeSince } from "./FileChange";
import { Left } from "./Report";

const DIFFS_OPEN = 3;
const OUTCOMES = { ...t.preview, unreported: "", stays: t.willStay };

interface Props {
  run: Pick<Run, "id" | "sessionId">;
  /** The files that were ticked in the review. The rest, and the conversation, stay. */
  only?: FileDiff[];
}

export function UndoDialog({ run, only }: Props) {
  const [choice, setChoice] = useState<RewindChoice>(() => ({
    files: true,
    chat: !only,
    // A file that has become uncertain since the review has not been chosen as such.
    ticks: new Map(only?.filter(({ certain }) => !certain).map(({ path }) => [path, true])),
  }));
  const paths = only?.map(({ path }) => path);
  const anything = choice.files || choice.chat;
  const { value: shown, error } = useAnswer(anything && (() => previewRewind(client, run, choice, paths)), [choice]);
  // A preview of other choices stays in sight until the next comes, but cannot be confirmed.
  const preview = shown?.choice === choice ? shown : undefined;

  async function undo() {
    if (!preview) return;
    try {
      await client.request("session.rewind", preview.command);
    } catch (failure) {
      if (codeOf(failure) !== "conflict") throw failure;
      // An uncertain file may now hold work that the user has not seen, so it has to be chosen again.
      setChoice({ ...choice, ticks: new Map([...choice.ticks].filter(([, ticked]) => !ticked)) });
      throw new Error(t.previewOutdated);
    }
    const undone = client.view.get(run.id);
    if (choice.chat && undone?.type === "run" && wasTyped(undone)) outbox.bringBack(undone);
    closeDialogs();
  }

  const tick = (path: string, on: boolean) => setChoice({ ...choice, ticks: new Map(choice.ticks).set(path, on) });
  const row = (path: string, certain: boolean) => (
    <Checkbox checked={choice.ticks.get(path) ?? certain} onChange={(on) => tick(path, on)}>
      <span className="mono grow">
        <Exact text={path} />
      </span>
      <span className="faint">{OUTCOMES[shown?.outcomes.get(path) ?? "stays"]}</span>
    </Checkbox>
  );
  return (
    <Dialog title={only ? t.undoFilesTitle : t.undoTitle} size="wide">
      <p>{only ? t.undoFilesText : t.undoText}</p>
      {!only && (
        <div className="cluster parts">
          <Checkbox checked={choice.files} onChange={(files) => setChoice({ ...choice, files })}>
            {t.undoFiles}
          </Checkbox>
          <Checkbox checked={choice.chat} onChange={(chat) => setChoice({ ...choice, chat })}>
            {t.undoChat}
          </Checkbox>
        </div>
      )}
      {anything && !shown && !error && <p className="faint">{t.loading}</p>}
      {shown && (
        <div className="preview report stack" aria-busy={!preview}>
          {choice.files && shown.choice.files && (
            <>
              {shown.certain.length > 0 && (
                <ul className="undo-files">
                  {shown.certain.map((path) => (
                    <li key={path}>{row(path, true)}</li>
                  ))}
                </ul>
              )}
              {shown.uncertain.length > 0 && (
                <div>
                  <h3 className="warn">{t.uncertain}</h3>
                  <p className="faint">{t.whyUncertain}</p>
                  <ul className="undo-files uncertain">
                    {shown.uncertain.map((path, index) => (
                      <li key={path}>
                        {row(path, false)}
                        <Fold id={`${run.id} ${path}`} head={t.changes} open={index < DIFFS_OPEN}>
                          <ChangeSince sessionId={run.sessionId} runId={run.id} path={path} version={shown} />
                        </Fold>
                      </li>
                    ))}
                  </ul>
                </div>
              )}
              <Left {...shown.left} headings={t.preview} />
              {shown.report.omitted > 0 && <p className="faint">{t.omitted(shown.report.omitted)}</p>}
              {shown.unlistedStay && <p className="warn">{t.unlistedStay}</p>}
            </>
          )}
          <p className="faint">{shown.doesSomething ? shown.report.summary : t.noFileChanges}</p>
        </div>
      )}
      <div className="confirm">
        <Problem text={error} />
        <Actions verb={t.undo} action={undo} disabled={!preview?.doesSomething} />
      </div>
    </Dialog>
  );
}
