/** The client's view, as hooks. Each component hears only of what it draws. */
import type { AnyRecord, Session, Unsettled } from "@yuuki/client";
import { useCallback, useSyncExternalStore } from "react";
import { client } from "./connection";

export function useRecord<R extends AnyRecord = AnyRecord>(id = ""): R | undefined {
  const subscribe = useCallback((changed: () => void) => client.view.subscribeRecord(id, changed), [id]);
  return useSyncExternalStore(subscribe, () => client.view.get(id)) as R | undefined;
}

export function useIds(sessionId: string): readonly string[] {
  const subscribe = useCallback((changed: () => void) => client.view.subscribeSession(sessionId, changed), [sessionId]);
  return useSyncExternalStore(subscribe, () => client.view.ids(sessionId));
}

export function useUnsettled(sessionId = ""): readonly Unsettled[] {
  const subscribe = useCallback(
    (changed: () => void) => client.view.subscribeUnsettled(sessionId, changed),
    [sessionId],
  );
  return useSyncExternalStore(subscribe, () => client.view.unsettled(sessionId));
}

const subscribeSessions = (changed: () => void) => client.view.subscribeSessions(changed);

export function useSessions(): readonly Session[] {
  return useSyncExternalStore(subscribeSessions, () => client.view.sessions());
}
