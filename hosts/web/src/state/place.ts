/** Where the user is: the session on screen, or the choices for the one that the next prompt starts. */
import { type SessionNew, YuukiError } from "@yuuki/client";
import { create } from "zustand";
import { client, overBridge } from "./connection";
import { recall, remember } from "./storage";
import { complain } from "./toasts";
import { unsettled } from "./unsettled";

const KEPT_OPEN = 8;

export type Choices = { workspace?: string; model?: string; mode?: NonNullable<SessionNew["mode"]> };

interface Place {
  sessionId?: string;
  /** The session whose newest records have arrived. */
  loaded?: string;
  next: Choices;
  toolsOnly: boolean;
  drawer: boolean;
}

export const usePlace = create<Place>(() => ({
  // The history entry is this tab's own, and outlasts a reload. A desktop shell also resumes at its next launch.
  sessionId: history.state ? history.state.sessionId : overBridge ? recall("session") : undefined,
  next: {},
  toolsOnly: false,
  drawer: false,
}));

let recent: string[] = [];

export function show(sessionId: string | undefined): void {
  usePlace.setState({ sessionId, toolsOnly: false, drawer: false });
  history.replaceState({ sessionId }, "");
  remember("session", sessionId);
  if (sessionId) void load(sessionId);
}

export async function load(sessionId: string): Promise<void> {
  const isShown = () => usePlace.getState().sessionId === sessionId;
  try {
    await client.openSession(sessionId);
    if (isShown()) usePlace.setState({ loaded: sessionId });
    closeOldest(sessionId);
  } catch (error) {
    const code = error instanceof YuukiError ? error.code : "";
    if (code === "not_found" && isShown()) show(undefined);
    // The next link loads it again.
    else if (code !== "disconnected" && code !== "answer_lost") complain(error);
  }
}

/** Busy sessions stay open, since they may yet hand text back. */
function closeOldest(newest: string): void {
  recent = [newest, ...recent.filter((id) => id !== newest)];
  const spare = recent
    .slice(KEPT_OPEN)
    .filter((id) => unsettled(id).length === 0 && id !== usePlace.getState().sessionId);
  recent = recent.filter((id) => !spare.includes(id));
  for (const id of spare) client.closeSession(id).catch(() => {});
}

/** Changes the session on screen, or else the next one. */
export async function choose(choices: Choices): Promise<void> {
  const { sessionId, next } = usePlace.getState();
  if (sessionId) {
    await client.request("session.update", { sessionId, ...choices });
  } else {
    usePlace.setState({ next: { ...next, ...choices } });
  }
}

/** For commands that take a session or a workspace. */
export function scope(): { sessionId?: string; workspace?: string } {
  const { sessionId, next } = usePlace.getState();
  return sessionId ? { sessionId } : { workspace: next.workspace };
}
