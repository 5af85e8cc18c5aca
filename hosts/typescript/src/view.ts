import { KeyedListeners, Listeners, type Unsubscribe } from "./listeners.js";
import type { AnyRecord, Delta, Session } from "./protocol.js";
import { isUnsettled, type Unsettled } from "./records.js";

const NONE: readonly never[] = [];

/** `drawn` is changed in place, and `snapshot` is copied from it only when somebody looks. */
type Transcript = { all: string[]; drawn: string[]; snapshot?: readonly string[] | undefined };

/** What the lines so far add up to. Nothing that it returns changes afterwards. */
export class View {
  readonly #records = new Map<string, AnyRecord>();
  readonly #transcripts = new Map<string, Transcript>();
  readonly #unsettled = new Map<string, readonly Unsettled[]>();
  readonly #unsettledListeners = new KeyedListeners();
  readonly #recordListeners = new KeyedListeners();
  readonly #sessionListeners = new KeyedListeners();
  readonly #sessionsListeners = new Listeners();
  #sessions: readonly Session[] | undefined;

  get(id: string): AnyRecord | undefined {
    return this.#records.get(id);
  }

  /** What to draw: in `pos` order, from the session's own record on, without the removed ones. */
  ids(sessionId: string): readonly string[] {
    const transcript = this.#transcripts.get(sessionId);
    if (!transcript) return NONE;
    transcript.snapshot ??= transcript.drawn.slice();
    return transcript.snapshot;
  }

  records(sessionId: string): AnyRecord[] {
    return this.ids(sessionId).flatMap((id) => this.get(id) ?? []);
  }

  /** The session's open runs and its pending steers, approvals and questions, in `pos` order. */
  unsettled(sessionId: string): readonly Unsettled[] {
    return this.#unsettled.get(sessionId) ?? NONE;
  }

  /** Those that were listed, watched or opened, the last changed first. Sub-agents are left out. */
  sessions(): readonly Session[] {
    this.#sessions ??= [...this.#transcripts.keys()]
      .map((id) => this.get(id))
      .filter((record): record is Session => record?.type === "session" && !record.removed && !record.parentToolId)
      .sort((a, b) => (b.times?.updated ?? 0) - (a.times?.updated ?? 0));
    return this.#sessions;
  }

  subscribeRecord(id: string, listener: () => void): Unsubscribe {
    return this.#recordListeners.add(id, listener);
  }

  /** Told when `ids(sessionId)` changes, not when one of its records does. */
  subscribeSession(sessionId: string, listener: () => void): Unsubscribe {
    return this.#sessionListeners.add(sessionId, listener);
  }

  subscribeUnsettled(sessionId: string, listener: () => void): Unsubscribe {
    return this.#unsettledListeners.add(sessionId, listener);
  }

  subscribeSessions(listener: () => void): Unsubscribe {
    return this.#sessionsListeners.add(listener);
  }

  /** Takes a record. False if it is no news. */
  put(record: AnyRecord): boolean {
    const old = this.get(record.id);
    if (old && (record.seq < old.seq || (record.seq === old.seq && JSON.stringify(record) === JSON.stringify(old)))) {
      return false;
    }
    this.#records.set(record.id, record);
    const transcript = this.#transcripts.get(record.sessionId) ?? { all: [], drawn: [] };
    this.#transcripts.set(record.sessionId, transcript);
    if (!old) transcript.all.push(record.id);

    const wasDrawn = old !== undefined && !old.removed;
    const moves = wasDrawn !== !record.removed;
    if (moves) {
      const index = this.#indexOf(record.pos, transcript.drawn);
      if (wasDrawn) transcript.drawn.splice(transcript.drawn.indexOf(record.id, index), 1);
      else transcript.drawn.splice(index, 0, record.id);
      transcript.snapshot = undefined;
    }
    this.#changed(record);
    if (moves) this.#sessionListeners.tell(record.sessionId);
    return true;
  }

  append({ id, field, text }: Delta): void {
    const old = this.get(id);
    if (!old) return;
    const soFar = (old as unknown as Record<string, string | null>)[field] ?? "";
    const record = { ...old, [field]: soFar + text };
    this.#records.set(id, record);
    this.#changed(record);
  }

  clear(sessionId: string, { keepSession }: { keepSession: boolean }): void {
    const all = this.#transcripts.get(sessionId)?.all ?? [];
    const gone = all.flatMap((id) => (keepSession && id === sessionId ? [] : (this.get(id) ?? [])));
    if (!gone.length) return;
    for (const { id } of gone) this.#records.delete(id);
    const kept = this.get(sessionId);
    this.#transcripts.set(sessionId, { all: kept ? [sessionId] : [], drawn: kept && !kept.removed ? [sessionId] : [] });
    this.#sessions = kept ? this.#sessions : undefined;
    this.#sessionListeners.tell(sessionId);
    for (const record of gone) this.#changed(record);
  }

  #changed(record: AnyRecord): void {
    if (record.type === "session") {
      this.#sessions = undefined;
      this.#sessionsListeners.tell();
    }
    this.#noteWhetherSettled(record);
    this.#recordListeners.tell(record.id);
  }

  #noteWhetherSettled(record: AnyRecord): void {
    const before = this.unsettled(record.sessionId);
    const now = before.filter(({ id }) => id !== record.id);
    if (isUnsettled(record) && this.#records.has(record.id)) now.push(record as Unsettled);
    else if (now.length === before.length) return;
    now.sort((a, b) => a.pos - b.pos);
    this.#unsettled.set(record.sessionId, now);
    this.#unsettledListeners.tell(record.sessionId);
  }

  #indexOf(pos: number, ids: string[]): number {
    let [low, high] = [0, ids.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.get(ids[middle] ?? "")?.pos ?? 0) < pos) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
