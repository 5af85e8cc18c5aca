import { codeOf, YuukiError } from "./errors.js";
import type { Mirror } from "./mirror.js";
import type { Sessions } from "./protocol.js";
import type { Ask } from "./requests.js";

/** Brings a new connection to where the last one was. */
export async function resume(mirror: Mirror, ask: Ask): Promise<void> {
  for (const sessionId of [...mirror.open.keys()]) {
    try {
      await reopen(mirror, ask, sessionId);
    } catch (error) {
      if (!(error instanceof YuukiError) || ["shutting_down", "answer_lost", "disconnected"].includes(error.code)) {
        throw error;
      }
      if (error.code === "not_found") mirror.deleted(sessionId);
      else mirror.trouble(sessionId, error.code, error.message);
    }
  }
  if (mirror.watching) {
    await ask("session.watch");
    await refreshSessions(mirror, ask);
  }
}

export async function reopen(mirror: Mirror, ask: Ask, sessionId: string): Promise<void> {
  try {
    await ask("session.open", { sessionId, after: mirror.open.get(sessionId)?.cursor || undefined });
  } catch (error) {
    if (codeOf(error) !== "bad_cursor") throw error;
    // The store is older than the view, as after a backup was restored.
    mirror.startOver(sessionId);
    await ask("session.open", { sessionId });
  }
}

/** `session.watch` says nothing of what happened while the client was away. */
async function refreshSessions(mirror: Mirror, ask: Ask): Promise<void> {
  const unseen = new Map(mirror.view.sessions().map(({ id, seq }) => [id, seq]));
  let cursor: string | null = null;
  do {
    const page: Sessions = await ask("session.list", { cursor });
    for (const session of page.sessions) {
      if (unseen.delete(session.id) || cursor === null) mirror.put(session);
    }
    for (const id of page.damaged ?? []) unseen.delete(id);
    cursor = page.cursor;
  } while (unseen.size && cursor);
  for (const [id, seq] of unseen) {
    // One that changed during the paging has moved to a page that was already read.
    if (mirror.view.get(id)?.seq === seq) mirror.deleted(id);
  }
}
