/**
 * Keeps each prompt until the runtime has it. Every change of a prompt's state is one atomic step in the storage, and
 * every send carries the prompt's key, so several outboxes may work on one storage at once, with no leader.
 */
import type { Client } from "./client.js";
import { codeOf, isCutOff, messageOf, YuukiError } from "./errors.js";
import { Listeners, type Unsubscribe } from "./listeners.js";
import type { Run, Steer } from "./protocol.js";
import { cutOf } from "./records.js";
import { type Fields, randomId } from "./requests.js";

const FRESH_MS = 60 * 60_000;
const RETRY_MS = 1000;

/** `data` is base64. */
export type PromptFile = { name: string; mediaType?: string; data: string };

export interface NewPrompt {
  key?: string;
  /** When it was written, which decides its place in the order. */
  created?: number;
  /** With a leading `!` it is a shell command. */
  text: string;
  attachments?: PromptFile[];
  sessionId?: string | undefined;
  /** The session to make, if there is no `sessionId`. Prompts that share its `key` share the session. */
  newSession?: (Fields<"session.new"> & { key: string }) | undefined;
  ifBusy?: "queue" | "steer";
  /** The question that the text answers. */
  questionId?: string | undefined;
  /** The program's own, kept with the prompt. */
  context?: unknown;
}

export interface Prompt extends NewPrompt {
  key: string;
  created: number;
  /**
   * `waiting` was never sent, and `sending` may have arrived. `recalling` waits to hear which. `returned` will never
   * run. `delivered` is kept only for a prompt with `newSession`, so that whoever added it learns the `sessionId`.
   */
  state: "waiting" | "sending" | "recalling" | "returned" | "delivered";
  error?: { code: string; message: string } | undefined;
}

type Change = (prompt: Prompt | undefined) => Prompt | undefined;

export interface OutboxStorage {
  all(): Promise<Prompt[]>;
  /** Reads, changes and writes in one atomic step, and returns the outcome. Undefined stands for no prompt. */
  update(key: string, change: Change): Promise<Prompt | undefined>;
  /** The listener is to be called when another outbox has changed the storage. */
  watch?(listener: () => void): Unsubscribe;
}

export function memoryStorage(): OutboxStorage {
  const prompts = new Map<string, Prompt>();
  return {
    all: async () => [...prompts.values()],
    async update(key, change) {
      const prompt = change(prompts.get(key));
      if (prompt) prompts.set(key, prompt);
      else prompts.delete(key);
      return prompt;
    },
  };
}

export interface OutboxOptions {
  storage?: OutboxStorage;
  /** Starts each key. Keep it across restarts, and `sentHere` knows the prompts from before. */
  sender?: string;
  /** Runs before each attempt, and throws to refuse the prompt. */
  check?: (prompt: Prompt) => unknown;
  /** Told of a failure of the storage, after which the outbox tries again. */
  onError?: (error: unknown) => void;
}

export const isUnderWay = ({ state }: Prompt) => state !== "returned" && state !== "delivered";

export class Outbox {
  readonly #client: Client;
  readonly #options: OutboxOptions;
  readonly #storage: OutboxStorage;
  readonly #sender: string;
  readonly #listeners = new Listeners();
  readonly #subscriptions: (Unsubscribe | undefined)[];
  #prompts: readonly Prompt[] = [];
  #newest = 0;
  #working = false;
  #closed = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(client: Client, options: OutboxOptions = {}) {
    this.#client = client;
    this.#options = options;
    this.#storage = options.storage ?? memoryStorage();
    this.#sender = options.sender ?? randomId();
    const wake = () => void this.#load().then(() => this.#work(), options.onError);
    this.#subscriptions = [
      this.#storage.watch?.(wake),
      client.onStatus(({ state }) => state === "connected" && wake()),
      client.onRecord((record) => {
        // The record can come long before the reply, and the prompt would be on the screen twice.
        const prompt = "key" in record && this.#prompts.find(({ key }) => key === record.key);
        if (prompt && isUnderWay(prompt)) this.#delivered(prompt.key).catch(options.onError);
      }),
    ];
    wake();
  }

  /** In the order in which they were added. */
  get prompts(): readonly Prompt[] {
    return this.#prompts;
  }

  subscribe(listener: () => void): Unsubscribe {
    return this.#listeners.add(listener);
  }

  newKey(): string {
    return `${this.#sender}.${randomId()}`;
  }

  /** Whether a prompt's, a run's or a steer's key is one of this sender's. */
  sentHere(key: string | null | undefined): boolean {
    return key?.startsWith(`${this.#sender}.`) ?? false;
  }

  /** Resolves with the key once the prompt is stored. As `returned` it is only kept. */
  async add(fields: NewPrompt, state: "waiting" | "returned" = "waiting"): Promise<string> {
    const key = fields.key ?? this.newKey();
    const created = fields.created ?? Math.max(Date.now(), this.#newest + 1);
    this.#newest = Math.max(this.#newest, created);
    await this.#update(key, (known) => known ?? { ...fields, key, created, state });
    void this.#work();
    return key;
  }

  /** It ends as `returned`, unless the runtime already has it. If it was ever sent, that takes a connection. */
  async takeBack(key: string): Promise<void> {
    await this.#recall(key);
    void this.#work();
  }

  /** Forgets a prompt that was returned or delivered. */
  async remove(key: string): Promise<void> {
    await this.#update(key, (prompt) => (prompt && isUnderWay(prompt) ? prompt : undefined));
  }

  /**
   * Keeps a run or steer that was handed back, withdrawn or rewound as `returned`, whole. Resolves with its key.
   * A runtime that stops hands prompts back as its last act, so this may have to wait for the next one.
   */
  async restore(record: Run | Steer): Promise<string> {
    for (;;) {
      try {
        return await this.add(await this.#readWhole(record), "returned");
      } catch (error) {
        if (this.#closed || !isCutOff(error)) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  async #readWhole(record: Run | Steer): Promise<NewPrompt> {
    const { id, sessionId } = record;
    const whole = cutOf(record, "text")?.artifactId;
    const text = whole ? await this.#client.readArtifact(whole) : record.text;
    const attachments: PromptFile[] = [];
    for (const { name, mediaType, artifactId } of (record.type === "run" && record.attachments) || []) {
      if (artifactId)
        attachments.push({ name, mediaType, data: await this.#client.readArtifact(artifactId, "base64") });
    }
    return { key: `${this.#sender}.${id}`, text, attachments, sessionId };
  }

  /** What is unsent stays in the storage. */
  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    for (const unsubscribe of this.#subscriptions) unsubscribe?.();
  }

  async #work(): Promise<void> {
    if (this.#working) return;
    this.#working = true;
    clearTimeout(this.#timer);
    try {
      while (!this.#closed && this.#client.status.state === "connected") {
        const prompt = this.#prompts.find(isUnderWay);
        if (!prompt) break;
        await (prompt.state === "recalling" ? this.#askWhetherItArrived(prompt) : this.#send(prompt));
      }
    } catch (error) {
      if (!(error instanceof YuukiError)) this.#options.onError?.(error);
      if (!this.#closed) this.#timer = setTimeout(() => this.#work(), RETRY_MS);
    } finally {
      this.#working = false;
    }
  }

  async #send(prompt: Prompt): Promise<void> {
    const { key } = prompt;
    try {
      if (Date.now() - prompt.created > FRESH_MS) {
        throw new YuukiError("expired", "It waited for more than an hour, so it was not sent unasked.");
      }
      await this.#options.check?.(prompt);
      const online = this.#client.status.state === "connected";
      let now = await this.#update(key, (stored) =>
        stored?.state === "waiting" && online ? { ...stored, state: "sending" } : stored,
      );
      if (now?.state !== "sending") return;
      const sessionId = await this.#sessionOf(now);
      if (!now.sessionId) {
        now = await this.#update(key, (stored) => (stored?.state === "sending" ? { ...stored, sessionId } : stored));
        // Another outbox may have finished with it meanwhile.
        if (!now || now.state === "returned") await this.#discardIfEmpty(prompt, sessionId);
        if (now?.state !== "sending") return;
      }
      await this.#transmit(now, sessionId);
    } catch (error) {
      if (isCutOff(error)) throw error;
      return this.#recall(key, { code: codeOf(error) ?? "refused", message: messageOf(error) });
    }
    await this.#delivered(key);
  }

  /** The key makes the session once, so asking again finds the one whose reply was lost. */
  async #sessionOf({ key, sessionId, newSession }: Prompt): Promise<string> {
    return sessionId ?? (await this.#client.requestOnce("session.new", newSession ?? { key })).sessionId;
  }

  async #transmit({ key, text, attachments, ifBusy, questionId }: Prompt, sessionId: string): Promise<unknown> {
    const client = this.#client;
    if (questionId) return client.requestOnce("question.respond", { questionId, answer: text });
    if (!text.startsWith("!")) {
      const files = attachments?.map(({ name, data }) => ({ name, data }));
      return client.requestOnce("run.start", { sessionId, key, text, attachments: files, ifBusy });
    }
    if (attachments?.length) throw new YuukiError("bad_attachment", "A ! command takes no attachments.");
    return client.requestOnce("tool.call", { sessionId, key, command: text.slice(1).trim() });
  }

  /** Also after a refusal, since an earlier copy may have arrived or may still be on its way. */
  async #recall(key: string, error?: Prompt["error"]): Promise<void> {
    const now = await this.#update(key, (prompt) => {
      if (prompt?.state === "waiting") return { ...prompt, error, state: "returned" };
      return prompt?.state === "sending" ? { ...prompt, error, state: "recalling" } : prompt;
    });
    if (now?.state === "returned" && error) await this.#returnFollowers(now);
  }

  async #askWhetherItArrived(prompt: Prompt): Promise<void> {
    const { key, error } = prompt;
    let sessionId = "";
    let gone = false;
    try {
      sessionId = await this.#sessionOf(prompt);
      if (prompt.sessionId && (await this.#hasArrived(prompt, sessionId))) return await this.#delivered(key);
    } catch (failure) {
      gone = codeOf(failure) === "not_found" || (!sessionId && !isCutOff(failure));
      if (!gone && (!error || isCutOff(failure))) throw failure;
    }
    if (error) await this.#returnFollowers(prompt);
    if (prompt.newSession || !prompt.sessionId) gone ||= await this.#discardIfEmpty(prompt, sessionId);
    await this.#update(key, (stored) =>
      stored?.state === "recalling" ? { ...stored, state: "returned", ...(gone && { sessionId: undefined }) } : stored,
    );
  }

  async #hasArrived({ key, text, questionId }: Prompt, sessionId: string): Promise<boolean> {
    if (!questionId) return Boolean((await this.#client.requestOnce("prompt.recall", { sessionId, key })).recordId);
    // An answer has no key, but a question takes only one.
    await this.#client.openSession(sessionId);
    const question = this.#client.view.get(questionId);
    return question?.type === "question" && question.answer === text;
  }

  /** They may build on the one that was refused. */
  async #returnFollowers(refused: Prompt): Promise<void> {
    const place = ({ newSession, sessionId }: Prompt) => newSession?.key ?? sessionId;
    for (const each of this.#prompts) {
      if (each.created > refused.created && place(each) === place(refused)) await this.#recall(each.key);
    }
  }

  async #discardIfEmpty({ key, newSession }: Prompt, sessionId: string): Promise<boolean> {
    try {
      await this.#client.openSession(sessionId);
      if (this.#client.view.records(sessionId).some(({ type }) => type === "run")) return false;
      const needsIt = (each: Prompt) => each.sessionId === sessionId || each.newSession?.key === newSession?.key;
      if (this.#prompts.some((each) => each.key !== key && each.state !== "returned" && needsIt(each))) return false;
      await this.#client.request("session.delete", { sessionId });
      return true;
    } catch (error) {
      return codeOf(error) === "not_found";
    }
  }

  async #delivered(key: string): Promise<void> {
    await this.#update(key, (prompt) =>
      prompt?.newSession ? { ...prompt, text: "", attachments: [], error: undefined, state: "delivered" } : undefined,
    );
  }

  async #update(key: string, change: Change): Promise<Prompt | undefined> {
    const prompt = await this.#storage.update(key, change);
    await this.#load();
    return prompt;
  }

  async #load(): Promise<void> {
    this.#prompts = (await this.#storage.all()).sort((a, b) => a.created - b.created);
    this.#newest = Math.max(this.#newest, this.#prompts.at(-1)?.created ?? 0);
    this.#listeners.tell();
    for (const { key, state, created } of this.#prompts) {
      if (state === "delivered" && Date.now() - created > 2 * FRESH_MS)
        await this.#storage.update(key, () => undefined);
    }
  }
}
