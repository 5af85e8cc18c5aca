import { type Changes, type FileDiff, isActive, type Run } from "@yuuki/client";
import { useMap } from "ahooks";
import { RefreshCw } from "lucide-react";
import { type KeyboardEvent, useMemo, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { Dialog } from "../dialogs/Dialog";
import { t } from "../labels";
import { when } from "../labels/format";
import { useAction, usePages } from "../parts/async";
import { Button, IconButton, type Option, Problem, Select } from "../parts/controls";
import { client } from "../state/connection";
import { openAbove } from "../state/dialogs";
import { useIds, useUnsettled } from "../state/records";
import { Exact } from "../text/Exact";
import { ChangeSince, Counts, FileChange } from "./FileChange";
import { FileList } from "./FileList";
import { Reasons } from "./Report";
import { UndoDialog } from "./UndoDialog";

const FILES_AT_ONCE = 5000;
const EARLIER = "earlier";

/** The changed files, which are shown as their pages arrive. They are read again when a run starts or ends. */
function useChanges(sessionId: string, runId: string | undefined, running: boolean) {
  async function read(soFar?: Changes): Promise<Changes & { runId?: string }> {
    const page = await client.request("session.diff", { sessionId, runId, after: soFar?.files.at(-1)?.path });
    return { ...page, runId, files: [...(soFar?.files ?? []), ...page.files] };
  }
  const [enough, setEnough] = useState(FILES_AT_ONCE);
  const { value, ...pages } = usePages(read, [runId, running], ({ more, files }) => more && files.length < enough);
  function readOn() {
    setEnough(enough + FILES_AT_ONCE);
    pages.readOn();
  }
  return { files: [], ...(value?.runId === runId && value), ...pages, readOn };
}

async function loadAll(sessionId: string): Promise<void> {
  while (await client.loadOlder(sessionId));
}

/** What a session has changed, from its start or from just before a run, with a choice of files to undo. */
export function ReviewDialog({ sessionId, from }: { sessionId: string; from?: string }) {
  const [runId, setRunId] = useState(from);
  const running = useUnsettled(sessionId).some(isActive);
  const { files, more, unlisted, targetId, busy, error, readOn, reload } = useChanges(sessionId, runId, running);
  const [ticks, tick] = useMap<string, boolean>();
  const [path, setPath] = useState<string>();
  const action = useAction();
  const pane = useRef<HTMLDivElement>(null);

  const found = files.findIndex((each) => each.path === path);
  const current = Math.max(0, found);
  const file = files[current];
  const shownKey = `${runId} ${file?.path}`;
  const isTicked = (each: FileDiff) => !each.conflict && (ticks.get(each.path) ?? each.certain);
  const ticked = files.filter(isTicked);
  const sum = (key: "added" | "removed") => files.reduce((total, each) => total + each[key], 0);
  const move = (by: number) => setPath(files[Math.max(0, Math.min(files.length - 1, current + by))]?.path);
  const toggle = (each: FileDiff) => tick.set(each.path, !isTicked(each));
  const tickOrUntick = () => tick.setAll(ticked.length ? files.map((each) => [each.path, false]) : []);
  const undo = () => targetId && openAbove(<UndoDialog run={{ id: targetId, sessionId }} only={ticked} />);

  function since(id: string) {
    if (id === EARLIER) return action.run(() => loadAll(sessionId));
    setRunId(id || undefined);
    tick.reset();
  }

  function onKeyDown({ key, target, ctrlKey, metaKey, altKey }: KeyboardEvent) {
    if (ctrlKey || metaKey || altKey) return;
    const wasReading = pane.current?.contains(target as Node);
    if (key === "j" || key === "k") flushSync(() => move(key === "j" ? 1 : -1));
    else if (key !== "Enter") return;
    if (wasReading || key === "Enter") (pane.current?.querySelector("section") ?? pane.current)?.focus();
  }

  return (
    <Dialog title={t.changes} size="full">
      <div className="review-bar cluster wrap">
        <Span sessionId={sessionId} runId={runId} onChange={since} />
        <span className="faint grow" role="status">
          {files.length > 0 && t.filesChanged(files.length)} <Counts added={sum("added")} removed={sum("removed")} />{" "}
          {busy && t.loading}
          {more && !busy && (
            <Button className="link" onClick={readOn}>
              {t.showMore}
            </Button>
          )}
        </span>
        <IconButton icon={RefreshCw} label={t.refresh} onClick={reload} />
      </div>
      <Problem text={action.error ?? error} />
      {!!unlisted?.length && (
        <details className="unlisted report">
          <summary className="warn">{t.unlisted}</summary>
          <Reasons entries={unlisted} />
        </details>
      )}
      {file ? (
        // biome-ignore lint/a11y/noStaticElementInteractions: it hears the keys of the list and of the diff
        <div className="review" onKeyDown={onKeyDown}>
          <FileList files={files} current={current} isTicked={isTicked} onMove={move} onToggle={toggle} />
          <div ref={pane} className="file-pane" tabIndex={-1}>
            <h3 className="mono">
              <Exact text={file.path} />
            </h3>
            {!file.certain && <p className="remark warn">{file.conflict ? t.conflict : t.mayBeYours}</p>}
            {/* A page has less room for a file than a request for that file alone. */}
            {file.note === "cut" ? (
              <ChangeSince key={shownKey} sessionId={sessionId} runId={runId} path={file.path} version={file} />
            ) : (
              <FileChange key={shownKey} file={file} />
            )}
          </div>
        </div>
      ) : (
        <p className="review empty faint">{!busy && !error && t.nothingChanged}</p>
      )}
      {file && (
        <div className="review-bar cluster">
          <Button className="quiet" onClick={tickOrUntick}>
            {ticked.length ? t.untickAll : t.tickCertain}
          </Button>
          <span className="faint grow">
            {running ? t.stopBeforeUndo : <span className="wide-only">{t.reviewKeys}</span>}
          </span>
          <Button disabled={running || busy || ticked.length === 0} onClick={undo}>
            {t.undoTicked(ticked.length)}
          </Button>
        </div>
      )}
    </Dialog>
  );
}

function Span({ sessionId, runId, onChange }: { sessionId: string; runId?: string; onChange: (id: string) => void }) {
  const ids = useIds(sessionId);
  const runs = useMemo(() => ids.map((id) => client.view.get(id)).filter((each) => each?.type === "run"), [ids]);
  const started = runs.filter(({ id, kind, times }) => times?.running && (id === runId || kind !== "compaction"));
  const options: Option[] = [["", t.wholeSession], ...started.reverse().map(optionOf)];
  if (client.openSessions.get(sessionId)?.more) options.push([EARLIER, t.earlierRuns]);
  return <Select aria-label={t.changesSince} value={runId ?? ""} options={options} onChange={onChange} />;
}

function optionOf({ id, kind, text, times }: Run): Option {
  return [id, t.fromRun(when(times?.running ?? 0), kind === "rewind" ? t.undo : text.slice(0, 60))];
}
