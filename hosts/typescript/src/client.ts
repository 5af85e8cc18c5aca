import { Connection } from "./connection.js";
import { YuukiError } from "./errors.js";
import type { Unsubscribe } from "./listeners.js";
import type { OpenSession, OtherLine } from "./mirror.js";
import type { AnyRecord, Changes, Sessions } from "./protocol.js";
import { cutOf } from "./records.js";
import type { Fields, Result } from "./requests.js";
import { reopen } from "./resuming.js";

/** Typed commands and a view, on a connection that comes back. */
export class Client extends Connection {
  readonly view = this.mirror.view;
  readonly #closing = new Set<string>();

  get openSessions(): ReadonlyMap<string, OpenSession> {
    return this.mirror.open;
  }

  /** Every record that is news, also while a session is being opened. Deltas go only to the view. */
  onRecord(listener: (record: AnyRecord) => void): Unsubscribe {
    return this.mirror.recordListeners.add(listener);
  }

  /** Every line that is no record, delta or answer, such as an `error` about a session. */
  onEvent(listener: (line: OtherLine) => void): Unsubscribe {
    return this.mirror.otherListeners.add(listener);
  }

  /** Loads the newest records and follows the session. For one that is open already, it catches up. */
  async openSession(sessionId: string, limit?: number): Promise<void> {
    // A close that is still unanswered will empty the view, so the cursor would skip what it held.
    const loaded = this.mirror.open.get(sessionId)?.before !== undefined && !this.#closing.has(sessionId);
    if (loaded) await reopen(this.mirror, this.request.bind(this), sessionId);
    else await this.request("session.open", { sessionId, limit });
  }

  /** Its runs go on, and only its own record stays in the view. */
  async closeSession(sessionId: string): Promise<void> {
    this.#closing.add(sessionId);
    await this.request("session.close", { sessionId }).finally(() => this.#closing.delete(sessionId));
  }

  /** Loads the page before those in the view. Returns whether there is yet another. */
  async loadOlder(sessionId: string, limit?: number): Promise<boolean> {
    const session = this.mirror.open.get(sessionId);
    if (session?.before === undefined) await this.openSession(sessionId, limit);
    else if (session.more) await this.request("session.history", { sessionId, before: session.before, limit });
    return this.mirror.open.get(sessionId)?.more ?? false;
  }

  /** A page of `session.list`, whose sessions enter the view. */
  async listSessions(fields: Fields<"session.list"> = {}): Promise<Sessions> {
    const page = await this.request("session.list", fields);
    for (const session of page.sessions) this.mirror.put(session);
    return page;
  }

  /** As `listSessions`, and from now on `view.sessions()` stays current. */
  async watchSessions(fields: Fields<"session.list"> = {}): Promise<Sessions> {
    await this.request("session.watch");
    return this.listSessions(fields);
  }

  /** The whole of an artifact. */
  async readArtifact(artifactId: string, encoding: "utf-8" | "base64" = "utf-8"): Promise<string> {
    const pages: string[] = [];
    for (let offset: number | null = 0; offset !== null; ) {
      const page: Result<"artifact.read"> = await this.request("artifact.read", { artifactId, offset, encoding });
      pages.push(page.text);
      offset = page.next;
    }
    // Each page of base64 is padded by itself, so they cannot simply be joined.
    return encoding === "base64" ? btoa(pages.map((page) => atob(page)).join("")) : pages.join("");
  }

  /** The record with those fields read back whole, if they were cut. It fails with `cut_lost` if one was not kept. */
  async readWhole<R extends AnyRecord>(record: R, fields: (keyof R & string)[]): Promise<R> {
    const whole = { ...record };
    for (const field of fields) {
      const cut = cutOf(record, field);
      if (!cut) continue;
      if (!cut.artifactId) throw new YuukiError("cut_lost", `The rest of \`${field}\` was not kept.`);
      const text = await this.readArtifact(cut.artifactId);
      whole[field] = typeof record[field] === "string" ? text : JSON.parse(text);
    }
    return whole;
  }

  /** Every page of `session.diff`, as one. */
  async diff(fields: Fields<"session.diff">): Promise<Changes> {
    let page = await this.request("session.diff", fields);
    let files = page.files;
    while (page.more) {
      page = await this.request("session.diff", { ...fields, after: files.at(-1)?.path ?? null });
      files = files.concat(page.files);
    }
    return { ...page, files };
  }
}
