/** What the page itself does for a `/name`. */
import { isActive, neverSent, type Run, wasTyped } from "@yuuki/client";
import { ContextDialog } from "../dialogs/ContextDialog";
import { ModeDialog } from "../dialogs/ModeDialog";
import { ModelDialog } from "../dialogs/ModelDialog";
import { ReasoningDialog } from "../dialogs/ReasoningDialog";
import { SessionDialog } from "../dialogs/SessionDialog";
import { openSettings } from "../dialogs/SettingsDialog";
import { UsageDialog } from "../dialogs/UsageDialog";
import { openSidebar } from "../frame/drawer";
import { t } from "../labels";
import { ReviewDialog } from "../review/ReviewDialog";
import { UndoDialog } from "../review/UndoDialog";
import { client } from "../state/connection";
import { openDialog } from "../state/dialogs";
import { show } from "../state/place";

interface Action {
  hint: string;
  run: (sessionId?: string) => unknown;
}

export const ACTIONS = new Map<string, Action>([
  ["new", { hint: t.newSession, run: () => show(undefined) }],
  ["diff", { hint: t.reviewChanges, run: inSession((id) => openDialog(<ReviewDialog sessionId={id} />)) }],
  ["undo", { hint: t.undoLast, run: inSession(undoLast) }],
  ["model", { hint: t.chooseModel, run: () => openDialog(<ModelDialog />) }],
  ["mode", { hint: t.chooseMode, run: () => openDialog(<ModeDialog />) }],
  ["reasoning", { hint: t.chooseReasoning, run: () => openDialog(<ReasoningDialog />) }],
  ["context", { hint: t.showContext, run: inSession((id) => openDialog(<ContextDialog sessionId={id} />)) }],
  ["compact", { hint: t.compact, run: inSession((sessionId) => client.request("session.compact", { sessionId })) }],
  ["usage", { hint: t.usage, run: () => openDialog(<UsageDialog />) }],
  ["session", { hint: t.sessionDetails, run: inSession((id) => openDialog(<SessionDialog sessionId={id} />)) }],
  ["settings", { hint: t.settings, run: () => openSettings() }],
  ["permissions", { hint: t.tabs.grants, run: () => openSettings("grants") }],
  ["trust", { hint: t.reviewTrust, run: () => openSettings("trust") }],
  ["mcp", { hint: t.tabs.servers, run: () => openSettings("servers") }],
  ["clear", { hint: t.newSession, run: () => show(undefined) }],
  ["resume", { hint: t.search, run: () => openSidebar("input") }],
  ["sessions", { hint: t.search, run: () => openSidebar("input") }],
]);

/** The name in a leading `/name`. A second slash makes it a path. */
export const commandIn = (text: string) => /^\/([^\s/]+)(?:\s|$)/.exec(text)?.[1];

export const actionIn = (text: string) => ACTIONS.get(commandIn(text) ?? "");

function inSession(run: (sessionId: string) => unknown): Action["run"] {
  return (sessionId) => {
    if (!sessionId) throw new Error(t.needsSession);
    return run(sessionId);
  };
}

function undoLast(sessionId: string): void {
  if (client.view.unsettled(sessionId).some(isActive)) throw new Error(t.stopBeforeUndo);
  const run = client.view
    .records(sessionId)
    .findLast((each): each is Run => each.type === "run" && wasTyped(each) && !neverSent(each));
  if (!run) throw new Error(t.nothingToUndo);
  openDialog(<UndoDialog run={run} />);
}
