/** Where the user is: the session on screen, or the choices for the one that the next prompt starts. */
import { codeOf, isCutOff, type Session, type SessionNew, type SessionUpdate } from "@yuuki/client";
import { create } from "zustand";
import { t } from "../labels";
import { addressOf, overBridge, sessionInAddress } from "./address";
import { client, isAdmin } from "./connection";
import { draftOf, editDraft, NEW, useDrafts } from "./drafts";
import { useRecord } from "./records";
import { useSetup } from "./setup";
import { recall, remember } from "./storage";
import { complain, inform } from "./toasts";

const KEPT_OPEN = 8;

export type Choices = { [K in "workspace" | "model" | "mode" | "reasoning"]?: NonNullable<SessionNew[K]> };

interface Place {
  sessionId?: string;
  /** The session whose newest records have arrived. */
  loaded?: string;
  toolsOnly: boolean;
  drawer: boolean;
}

export const usePlace = create<Place>(() => ({
  // A desktop shell resumes at its next launch. After a reload, the history entry has a state.
  sessionId: sessionInAddress() ?? (overBridge && !history.state ? recall("session") : undefined),
  toolsOnly: false,
  drawer: false,
}));

export const shownSession = () => usePlace.getState().sessionId;

let recent: string[] = [];

/** Goes to a session, or to a new one. Back returns to the present place, unless that is to be replaced. */
export function show(sessionId: string | undefined, { replace = false } = {}): void {
  const stays = replace || sessionId === shownSession();
  history[stays ? "replaceState" : "pushState"]({}, "", addressOf(sessionId));
  usePlace.setState({ sessionId, toolsOnly: false, drawer: false });
  remember("session", sessionId);
  if (sessionId) void load(sessionId);
}

export async function load(sessionId: string): Promise<void> {
  const isShown = () => shownSession() === sessionId;
  try {
    await client.openSession(sessionId);
    if (isShown()) usePlace.setState({ loaded: sessionId });
    closeOldest(sessionId);
  } catch (error) {
    if (codeOf(error) === "not_found" && isShown()) {
      show(undefined, { replace: true });
      inform(t.noSuchSession);
    } else if (!isCutOff(error)) {
      // Otherwise the next link loads it again.
      complain(error);
    }
  }
}

/** Busy sessions stay open, since they may yet hand text back. */
function closeOldest(newest: string): void {
  recent = [newest, ...recent.filter((id) => id !== newest)];
  const spare = recent.slice(KEPT_OPEN).filter((id) => client.view.unsettled(id).length === 0 && id !== shownSession());
  recent = recent.filter((id) => !spare.includes(id));
  for (const id of spare) client.closeSession(id).catch(() => {});
}

/** The key of the draft on screen. */
export const shownDraft = () => shownSession() ?? NEW;

/** What the user has chosen for the next session. It is part of its draft, and is kept and returned with it. */
export const nextChoices = () => draftOf(NEW).choices ?? {};

/** Those of the session on screen, or else what the next one will get. */
export function shownChoices(): Choices {
  const sessionId = shownSession();
  const session = sessionId ? (client.view.get(sessionId) as Session | undefined) : useSetup.getState();
  const { workspace, model, mode, reasoning } = (session ?? {}) as Choices;
  if (sessionId) return { workspace, model, mode, reasoning };
  return { workspace, model, mode: mode === "full" && !isAdmin() ? "ask" : mode, ...nextChoices() };
}

export function useChoices(): Choices {
  useRecord(usePlace((place) => place.sessionId));
  useDrafts((drafts) => drafts[NEW]?.choices);
  useSetup();
  return shownChoices();
}

/** Changes the session on screen, or else the next one. */
export async function choose(choices: Omit<Choices, "reasoning"> & Pick<SessionUpdate, "reasoning">): Promise<void> {
  const sessionId = shownSession();
  const { reasoning, ...rest } = { ...nextChoices(), ...choices };
  if (sessionId) await client.request("session.update", { sessionId, ...choices });
  else await editDraft(NEW, { choices: reasoning && reasoning !== "default" ? { ...rest, reasoning } : rest });
}

/** For commands that take a session or a workspace. */
export function scope(): { sessionId?: string; workspace?: string } {
  const sessionId = shownSession();
  return sessionId ? { sessionId } : { workspace: nextChoices().workspace };
}
