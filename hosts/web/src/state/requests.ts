import type { Approval, Question, Session } from "@yuuki/client";
import { useEffect } from "react";
import { load } from "./place";
import { useRecord, useUnsettled } from "./records";

/** The approvals and questions that a session waits on. A sub-agent's are records of its parent. */
export function useRequests(sessionId?: string): (Approval | Question)[] {
  const session = useRecord<Session>(sessionId);
  const parentId = (session?.parentToolId && session.parentId) || undefined;
  const busy = session?.activity !== "idle";
  useEffect(() => void (parentId && busy && load(parentId)), [parentId, busy]);
  return useUnsettled(parentId ?? sessionId)
    .filter((record) => record.type === "approval" || record.type === "question")
    .filter(({ childId }) => !parentId || childId === sessionId);
}
