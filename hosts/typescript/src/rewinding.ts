import type { Client } from "./client.js";
import type { FileReport } from "./protocol.js";

export interface RewindChoice {
  files: boolean;
  chat: boolean;
  /** Where the user has chosen. Otherwise the certain files are ticked. */
  ticks: Map<string, boolean>;
}

const changing = ({ restored, removed }: FileReport) => [...restored, ...removed];
const unique = (...lists: string[][]) => [...new Set(lists.flat())];

/**
 * Asks what a rewind does by itself, which gives the files to choose from, and then what the choice would do.
 * With `only`, those paths are the ones to choose from. Send the result's `command` to do just what it shows.
 */
export async function previewRewind(
  client: Client,
  run: { id: string; sessionId: string },
  choice: RewindChoice,
  only?: string[],
) {
  const target = { sessionId: run.sessionId, runId: run.id, files: choice.files, chat: choice.chat };
  const unchosen = await client.request("session.rewind", { ...target, preview: true });
  const doubted = new Set(unchosen.uncertain);
  const offered = only ?? unique(changing(unchosen), [...doubted]);
  const paths = offered.filter((path) => choice.ticks.get(path) ?? !doubted.has(path));
  const asItIs = !only && offered.every((path) => (choice.ticks.get(path) ?? !doubted.has(path)) !== doubted.has(path));
  const command = asItIs || !choice.files ? target : paths.length ? { ...target, paths } : { ...target, files: false };
  const idle = !command.files && !command.chat;
  const report =
    command === target || idle ? unchosen : await client.request("session.rewind", { ...command, preview: true });

  const outcomes = new Map<string, "restored" | "removed" | "unreported">();
  for (const outcome of idle ? [] : (["restored", "removed"] as const)) {
    for (const path of report[outcome]) outcomes.set(path, outcome);
  }
  // What the files that are not ticked leave behind is left all the same.
  const reports = only ? (idle ? [] : [report]) : [unchosen, report];
  const stays = (path?: string | null) => !path || !outcomes.has(path);
  const notUndone = reports.flatMap((each) => each.notUndone).filter(({ path }) => stays(path));
  const left = {
    conflicts: unique(...reports.map((each) => each.conflicts)).filter(stays),
    notUndone: [...new Map(notUndone.map((each) => [JSON.stringify(each), each])).values()],
  };
  // Where the report's lists are cut short, a ticked file that they lack may still be undone.
  const kept = new Set([...left.conflicts, ...notUndone.map(({ path }) => path)]);
  const unreported = report.omitted > 0 && !idle ? paths.filter((path) => !outcomes.has(path) && !kept.has(path)) : [];
  for (const path of unreported) outcomes.set(path, "unreported");
  const listed = unique(offered, [...outcomes.keys()]);
  return {
    choice,
    command: { ...command, expect: report.token },
    report,
    outcomes,
    left,
    certain: listed.filter((path) => !doubted.has(path)),
    uncertain: listed.filter((path) => doubted.has(path)),
    unlistedStay: !only && !asItIs && unchosen.omitted > 0,
    doesSomething: choice.chat || outcomes.size > 0,
  };
}
