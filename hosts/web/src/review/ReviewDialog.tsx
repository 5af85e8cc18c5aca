import { type FileDiff, isActive, type NotUndone, type Run } from "@yuuki/client";
import { RefreshCw } from "lucide-react";
import { type KeyboardEvent, useEffect, useMemo, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { Dialog, openAbove } from "../dialogs/Dialog";
import { t } from "../labels";
import { when } from "../labels/format";
import { useAction } from "../parts/async";
import { Button, IconButton, type Option, Problem, Select } from "../parts/controls";
import { client } from "../state/connection";
import { useIds, useUnsettled } from "../state/records";
import { messageOf } from "../state/toasts";
import { Exact } from "../text/Exact";
import { ChangeSince, Counts, FileChange } from "./FileChange";
import { FileList } from "./FileList";
import { Reasons } from "./Report";
import { UndoDialog } from "./UndoDialog";

const FILES_AT_ONCE = 5000;
const EARLIER = "earlier";

interface Loaded {
  files: FileDiff[];
  unlisted?: NotUndone[];
  targetId?: string | null;
  loading: boolean;
  /** Goes on from where the loading paused. */
  readOn?: () => void;
  error?: string;
}

/** The changed files, which are shown as their pages arrive. They are read again when `version` changes. */
function useChanges(sessionId: string, runId: string | undefined, version: string): Loaded {
  const [loaded, setLoaded] = useState<Loaded & { runId?: string }>();
  // biome-ignore lint/correctness/useExhaustiveDependencies: `version` is there to ask again
  useEffect(() => {
    let wanted = true;
    let files: FileDiff[] = [];
    let targetId: Loaded["targetId"];
    async function read() {
      const enough = files.length + FILES_AT_ONCE;
      setLoaded((old) => old && { ...old, loading: true, readOn: undefined, error: undefined });
      try {
        for (let loading = true; loading; ) {
          const page = await client.request("session.diff", { sessionId, runId, after: files.at(-1)?.path });
          if (!wanted) return;
          [files, targetId] = [files.concat(page.files), page.targetId];
          loading = page.more && files.length < enough;
          setLoaded({ ...page, runId, files, loading, readOn: page.more && !loading ? read : undefined });
        }
      } catch (error) {
        if (wanted) setLoaded({ runId, files, targetId, loading: false, error: messageOf(error) });
      }
    }
    void read();
    return () => {
      wanted = false;
    };
  }, [sessionId, runId, version]);
  return loaded && loaded.runId === runId ? loaded : { files: [], loading: true };
}

async function loadAll(sessionId: string): Promise<void> {
  while (await client.loadOlder(sessionId));
}

/** What a session has changed, from its start or from just before a run, with a choice of files to undo. */
export function ReviewDialog({ sessionId, from }: { sessionId: string; from?: string }) {
  const [runId, setRunId] = useState(from);
  const [refreshes, setRefreshes] = useState(0);
  const busy = useUnsettled(sessionId).some(isActive);
  const version = `${busy} ${refreshes}`;
  const { files, unlisted = [], targetId, loading, readOn, error } = useChanges(sessionId, runId, version);
  const [ticks, setTicks] = useState(new Map<string, boolean>());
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
  const tick = (some: FileDiff[], on: boolean) =>
    setTicks(new Map([...ticks, ...some.map((each) => [each.path, on] as const)]));

  const toggle = (each: FileDiff) => tick([each], !isTicked(each));
  const tickOrUntick = () => (ticked.length ? tick(files, false) : setTicks(new Map()));
  const undo = () => targetId && openAbove(<UndoDialog run={{ id: targetId, sessionId }} only={ticked} />);

  function since(id: string) {
    if (id === EARLIER) return action.run(() => loadAll(sessionId));
    setRunId(id || undefined);
    setTicks(new Map());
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
          {loading && t.loading}
          {readOn && (
            <Button className="link" onClick={readOn}>
              {t.showMore}
            </Button>
          )}
        </span>
        <IconButton icon={RefreshCw} label={t.refresh} onClick={() => setRefreshes(refreshes + 1)} />
      </div>
      <Problem text={action.error ?? error} />
      {unlisted.length > 0 && (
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
        <p className="review empty faint">{!loading && !error && t.nothingChanged}</p>
      )}
      {file && (
        <div className="review-bar cluster">
          <Button className="quiet" onClick={tickOrUntick}>
            {ticked.length ? t.untickAll : t.tickCertain}
          </Button>
          <span className="faint grow">
            {busy ? t.stopBeforeUndo : <span className="wide-only">{t.reviewKeys}</span>}
          </span>
          <Button disabled={busy || loading || ticked.length === 0} onClick={undo}>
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
