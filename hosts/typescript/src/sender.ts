import type { Client } from "./client.js";
import { isUnderWay, Outbox, type OutboxOptions, type Prompt } from "./outbox.js";
import type { AnyRecord, Run, Steer } from "./protocol.js";
import { isUnsettled, neverSent } from "./records.js";
import type { Fields } from "./requests.js";

type Choices = Pick<Fields<"session.new">, "workspace" | "model" | "mode" | "reasoning">;

export interface SenderOptions extends OutboxOptions {
  /** A prompt is listed as `returned`, and it was taken back here, or sent from here and refused or handed back. */
  onReturn(prompt: Prompt): void;
  /** A prompt that was being taken back had already arrived. */
  onTooLate(): void;
  /** The session of the latest `newSession` has got its first prompt. */
  onStart(sessionId: string): void;
}

/** An outbox that also tells one of the windows that share its storage what became of that window's prompts. */
export class Sender extends Outbox {
  readonly #client: Client;
  readonly #options: SenderOptions;
  readonly #stopListening: () => void;
  /** A second prompt may be typed before the first has made the session. */
  #starting: Prompt["newSession"];
  readonly #started = new Set<string>();
  /** The keys of prompts, and the ids of runs and steers. */
  readonly #askedBack = new Set<string>();
  readonly #seenWaiting = new Set<string>();
  readonly #handedBack: (Run | Steer)[] = [];
  #before: readonly Prompt[] = [];
  #restoring = Promise.resolve();

  constructor(client: Client, options: SenderOptions) {
    super(client, options);
    this.#client = client;
    this.#options = options;
    this.#stopListening = client.onRecord((record) => this.#followRecord(record));
    this.subscribe(() => this.#followPrompts());
  }

  /**
   * A prompt's `newSession`: the one that is being started, unless the choices differ. Of those that are `shown`,
   * the user made the `chosen` ones. The rest are defaults, which may not have been known yet.
   */
  newSession(shown: Choices, chosen: Choices): Prompt["newSession"] {
    const starting = this.#starting;
    const differs = (name: keyof Choices) =>
      starting?.[name] !== shown[name] && (chosen[name] || (starting?.[name] && shown[name]));
    if (!starting || (Object.keys(shown) as (keyof Choices)[]).some(differs))
      this.#starting = { ...shown, key: this.newKey() };
    return this.#starting;
  }

  /** The prompt's session, which another prompt may have started for it. */
  sessionOf({ sessionId, newSession }: Prompt): string | undefined {
    if (!newSession) return sessionId;
    const first = this.prompts.find((each) => each.state === "delivered" && each.newSession?.key === newSession.key);
    return first?.sessionId;
  }

  override takeBack(key: string): Promise<void> {
    this.#askedBack.add(key);
    return super.takeBack(key);
  }

  /** Takes back a queued run or a pending steer, whoever sent it. */
  async withdraw({ id, type }: Run | Steer): Promise<void> {
    this.#askedBack.add(id);
    if (type === "run") await this.#client.request("run.cancel", { runId: id });
    else await this.#client.request("steer.withdraw", { steerId: id });
  }

  /** As `restore`, and `onReturn` is told. They take turns, since some have files to read. */
  bringBack(record: Run | Steer): void {
    this.#restoring = this.#restoring
      .then(async () => {
        const key = await this.restore(record);
        const prompt = this.prompts.find((each) => each.key === key);
        if (prompt) this.#options.onReturn(prompt);
      })
      .catch((error) => this.#options.onError?.(error));
  }

  override close(): void {
    this.#stopListening();
    super.close();
  }

  #followRecord(record: AnyRecord): void {
    if (record.type !== "run" && record.type !== "steer") return;
    if (isUnsettled(record)) this.#seenWaiting.add(record.id);
    // Only what was seen waiting: history must not come back each time that it is loaded.
    if (isUnsettled(record) || !this.#seenWaiting.delete(record.id)) return;
    const how = neverSent(record);
    if (this.#askedBack.delete(record.id) && how === "withdrawn") this.bringBack(record);
    if (how === "handed_back" && this.sentHere(record.key)) this.#handedBack.push(record);
    // Queued prompts are handed back before the steers, which may have been typed first.
    for (const each of this.#handedBack.splice(0).sort((a, b) => a.pos - b.pos)) {
      if (this.#client.view.unsettled(each.sessionId).some(({ type }) => type === "steer")) this.#handedBack.push(each);
      else this.bringBack(each);
    }
  }

  #followPrompts(): void {
    const underWay = this.#before.filter(isUnderWay);
    this.#before = this.prompts;
    for (const { key } of underWay) {
      const now = this.prompts.find((each) => each.key === key);
      if (now && isUnderWay(now)) continue;
      const askedBack = this.#askedBack.delete(key);
      if (now?.state === "returned" && (askedBack || (now.error && this.sentHere(key)))) {
        if (now.newSession?.key === this.#starting?.key) this.#starting = undefined;
        this.#options.onReturn(now);
      } else if (askedBack) this.#options.onTooLate();
    }
    const own = this.prompts.filter(({ key, newSession }) => newSession && this.sentHere(key));
    this.#starting ??= own.filter(isUnderWay).at(-1)?.newSession;
    // By state, not by change: it may have been delivered while this window was reloading.
    for (const prompt of own) if (prompt.state === "delivered") this.#noteStart(prompt, own);
  }

  #noteStart({ key, newSession, sessionId = "" }: Prompt, own: Prompt[]): void {
    // Later prompts for the same session find it through this one.
    if (own.every((each) => each.state === "delivered" || each.newSession?.key !== newSession?.key))
      this.remove(key).catch(this.#options.onError);
    if (this.#starting?.key === newSession?.key) this.#starting = undefined;
    if (this.#started.has(sessionId)) return;
    this.#started.add(sessionId);
    if (!this.#starting) this.#options.onStart(sessionId);
  }
}
