import type { AnyRecord, View } from "@yuuki/client";

const callAskedAbout = (record?: AnyRecord) =>
  (record?.type === "approval" || record?.type === "question") && record.toolId;

/**
 * The ids to draw. Records keep their `pos` order, but a run's row tells how it ended, so it follows the run's
 * last record. The row is there even if the run's own record is on a page that has not been loaded. An approval or a
 * question follows its call, which may be the first of several that the model made at once.
 */
export function rowsOf(view: View, ids: readonly string[], fromPos: number, toolsOnly: boolean): string[] {
  const rows: string[] = [];
  const ended = new Set<string>();
  const asked = new Map<string, string[]>();
  for (let index = ids.length - 1; index >= 0; index--) {
    const record = view.get(ids[index] as string);
    if (!record || record.type === "session") continue;
    if (record.pos < fromPos) break;
    if (toolsOnly) {
      if (record.type === "tool" || record.type === "job") rows.push(record.id);
      continue;
    }
    const runId = record.type === "run" ? record.id : record.runId;
    if (runId && !ended.has(runId)) {
      ended.add(runId);
      rows.push(runId);
    }
    const callId = callAskedAbout(record);
    if (callId) {
      asked.set(callId, [...(asked.get(callId) ?? []), record.id]);
    } else if (record.type !== "run") {
      rows.push(...(asked.get(record.id) ?? []), record.id);
      asked.delete(record.id);
    }
  }
  // Their calls are on a page that has not been loaded.
  return rows.concat(...asked.values()).reverse();
}

/** `rowsOf` for a transcript that grows. Where records were only added at its end, it reads those alone. */
export function growingRows(view: View, fromPos: number, toolsOnly: boolean) {
  let last = { ids: [] as readonly string[], rows: [] as string[] };
  return (ids: readonly string[]): string[] => {
    const added = ids.slice(last.ids.length);
    const atEnd = last.ids.every((id, index) => id === ids[index]) && !added.some((id) => callAskedAbout(view.get(id)));
    const fresh = new Set(rowsOf(view, atEnd ? added : ids, fromPos, toolsOnly));
    // A run's row moves down with its newest record.
    const kept = atEnd ? last.rows.filter((id) => !fresh.has(id)) : [];
    last = { ids, rows: kept.concat([...fresh]) };
    return last.rows;
  };
}
