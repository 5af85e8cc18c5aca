/** The client's view, as hooks. Each component hears only of what it draws. */
import type { AnyRecord } from "@yuuki/client";
import { useCallback, useSyncExternalStore } from "react";
import { client } from "./connection";

function useView<T>(topic: "subscribeRecord" | "subscribeSession" | "subscribeUnsettled", id: string, read: () => T) {
  const subscribe = useCallback((changed: () => void) => client.view[topic](id, changed), [topic, id]);
  return useSyncExternalStore(subscribe, read);
}

export const useRecord = <R extends AnyRecord = AnyRecord>(id = "") =>
  useView("subscribeRecord", id, () => client.view.get(id) as R | undefined);

export const useIds = (sessionId: string) => useView("subscribeSession", sessionId, () => client.view.ids(sessionId));

export const useUnsettled = (sessionId = "") =>
  useView("subscribeUnsettled", sessionId, () => client.view.unsettled(sessionId));

const subscribeSessions = (changed: () => void) => client.view.subscribeSessions(changed);

export const useSessions = () => useSyncExternalStore(subscribeSessions, () => client.view.sessions());
