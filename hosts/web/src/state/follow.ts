import { isCutOff, isUnsettled } from "@yuuki/client";
import { create } from "zustand";
import { sessionInAddress } from "./address";
import { client } from "./connection";
import { closeDialogs } from "./dialogs";
import { EMPTY, editDraft, useDrafts } from "./drafts";
import { show, shownSession, usePlace } from "./place";
import { refreshSetup } from "./setup";
import { complain } from "./toasts";

/** `cursor` is null once every session is listed, and absent before any is. */
export const useListing = create<{ cursor?: string | null }>(() => ({}));

export async function listMore(): Promise<void> {
  const { cursor } = await client.listSessions(useListing.getState());
  useListing.setState({ cursor });
}

/** The next link asks again. */
const complainUnlessCutOff = (error: unknown) => isCutOff(error) || complain(error);

/** Keeps the page's own state in step with the runtime, and with its address. */
export function follow(): void {
  client.onRecord((record) => {
    const isOver = record.type === "session" ? record.removed : !isUnsettled(record);
    // An approval's note and a question's answer are drafts too.
    if (isOver && record.id in useDrafts.getState()) editDraft(record.id, EMPTY);
    if (isOver && record.id === shownSession()) show(undefined, { replace: true });
  });
  client.onStatus(({ state }) => {
    if (state !== "connected") return;
    const { sessionId, loaded } = usePlace.getState();
    if (sessionId !== loaded) show(sessionId);
    refreshSetup().catch(complainUnlessCutOff);
    if (useListing.getState().cursor !== undefined) return;
    client.watchSessions().then(({ cursor }) => useListing.setState({ cursor }), complainUnlessCutOff);
  });
  addEventListener("popstate", () => {
    closeDialogs();
    // A pairing link is no place: the page is loaded afresh for it.
    if (!location.hash.startsWith("#pair=")) show(sessionInAddress(), { replace: true });
  });
  // A link can die while the machine sleeps or changes its network.
  const checkLink = () => (client.status.state === "connected" ? client.probe() : client.reconnect());
  addEventListener("online", checkLink);
  addEventListener("focus", () => client.probe());
  document.addEventListener("visibilitychange", () => document.hidden || client.probe());
}
