import { useVirtualizer } from "@tanstack/react-virtual";
import type { FileDiff } from "@yuuki/client";
import { type CSSProperties, useMemo, useRef } from "react";
import { t } from "../labels";
import { useAnswer } from "../parts/async";
import { Problem } from "../parts/controls";
import { client } from "../state/connection";
import { Exact } from "../text/Exact";
import { useHighlighter } from "../text/highlighting";
import { type Line, parseDiff, tokensOf } from "../text/lines";

const LINE_HEIGHT = 20;
const SIGNS = { added: "+", removed: "−", same: "", meta: "" };

export function Counts({ added, removed }: { added: number; removed: number }) {
  return added + removed === 0 ? null : (
    <span className="counts">
      <span className="good">+{added}</span> <span className="bad">−{removed}</span>
    </span>
  );
}

/** One file's diff, or why it has none. */
export function FileChange({ file }: { file: FileDiff }) {
  const lines = useMemo(() => parseDiff(file.diff), [file.diff]);
  return (
    <>
      {file.remark && <p className="remark">{file.remark}</p>}
      {!file.note && lines.length === 0 && <p className="remark">{t.noLinesDiffer}</p>}
      {lines.length > 0 && <Code path={file.path} lines={lines} />}
    </>
  );
}

interface SinceProps {
  sessionId: string;
  runId?: string;
  path: string;
  /** The file is read again when this changes. */
  version: unknown;
}

/** Asks for one file's diff, and draws it. */
export function ChangeSince({ sessionId, runId, path, version }: SinceProps) {
  const read = () => client.request("session.diff", { sessionId, runId, path });
  const { value, error } = useAnswer(read, [sessionId, runId, path, version]);
  if (!value) return error ? <Problem text={error} /> : <p className="remark">{t.loading}</p>;
  const file = value.files.find((each) => each.path === path);
  return file ? <FileChange file={file} /> : <p className="remark">{t.noLinesDiffer}</p>;
}

function Code({ path, lines }: { path: string; lines: Line[] }) {
  const scroller = useRef<HTMLElement>(null);
  const highlighter = useHighlighter();
  const list = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => LINE_HEIGHT,
    overscan: 20,
  });
  const digits = useMemo(
    () => String(lines.reduce((most, { before = 0, after = 0 }) => Math.max(most, before, after), 0)).length,
    [lines],
  );
  return (
    <section ref={scroller} className="changed-lines mono" aria-label={t.changesTo(path)} tabIndex={0}>
      <div style={{ height: list.getTotalSize(), "--digits": digits } as CSSProperties}>
        {list.getVirtualItems().map(({ index, start }) => {
          const line = lines[index] as Line;
          return (
            <div key={index} ref={list.measureElement} data-index={index} className={line.kind} style={{ top: start }}>
              <span className="number">{line.before}</span>
              <span className="number">{line.after}</span>
              <span className="sign">{SIGNS[line.kind]}</span>
              <span className="text">
                {line.kind === "meta" && line.text.startsWith("\\ No newline")
                  ? t.noNewline
                  : tokensOf(line, path, highlighter).map(({ text, className }, place) => (
                      <span key={place} className={className}>
                        <Exact text={text} />
                      </span>
                    ))}
              </span>
            </div>
          );
        })}
      </div>
    </section>
  );
}
