import type { Fields, FileDiff } from "@yuuki/client";
import { type CSSProperties, useMemo } from "react";
import { t } from "../labels";
import { useAnswer } from "../parts/async";
import { Problem } from "../parts/controls";
import { useVirtualList } from "../parts/virtual";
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

/** Asks for one file's diff, and draws it. It is read again when `version` changes. */
export function ChangeSince({ version, ...fields }: Fields<"session.diff"> & { version: unknown }) {
  const { value, error } = useAnswer(() => client.request("session.diff", fields), [version, ...Object.values(fields)]);
  if (!value) return error ? <Problem text={error} /> : <p className="remark">{t.loading}</p>;
  const file = value.files.find((each) => each.path === fields.path);
  return file ? <FileChange file={file} /> : <p className="remark">{t.noLinesDiffer}</p>;
}

function Code({ path, lines }: { path: string; lines: Line[] }) {
  const highlighter = useHighlighter();
  const { scroller, list } = useVirtualList(lines.length, LINE_HEIGHT, { overscan: 20 });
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
