import type { Session } from "@yuuki/client";
import { useAttention } from "../state/attention";
import { useRecord, useSessions } from "../state/records";

/** ● while any session waits for the user, and ✓ while one has ended unseen. */
export function TabTitle({ sessionId }: { sessionId?: string }) {
  const title = useRecord<Session>(sessionId)?.title;
  const waits = useSessions().some(({ activity }) => activity === "waiting");
  const ended = useAttention(({ unseen }) => unseen.length > 0);
  return <title>{`${waits ? "● " : ended ? "✓ " : ""}${title ? `${title} – ` : ""}Yuuki`}</title>;
}
