import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { Client, type Options, pair, sse, type Transport } from "../src/index.js";
import { child } from "../src/node.js";
import { isAlive, runtimeOf, type Scratch, scratch, until } from "./support/index.js";

let home: Scratch;
const clients: Client[] = [];

beforeEach(async () => {
  home = await scratch();
});
afterEach(async () => {
  await Promise.all(clients.splice(0).map((client) => client.close()));
  await home.close();
});

function connect(transport: Transport, options?: Options): Client {
  clients.push(new Client(transport, options));
  return clients.at(-1) as Client;
}

const stdio = (...args: string[]) => child(home.command, args, { env: home.env, cwd: home.workspace });

async function http(): Promise<Transport> {
  const { url, code } = await home.pairing();
  return sse({ url, token: await pair(url, code, "test") });
}

async function started(client: Client, text: string, fields: object = {}) {
  const { sessionId } = await client.request("session.new", { workspace: home.workspace, ...fields });
  return client.request("run.start", { sessionId, text });
}

const seen = (client: Client, sessionId: string, fields: object) =>
  until(() =>
    client.view.records(sessionId).find((record) => Object.entries(fields).every(([k, v]) => (record as any)[k] === v)),
  );

/** Lets a test cut the link and lose answers. */
function unreliable(transport: Transport) {
  const wire = { deaf: false, cut: () => {} };
  const flaky: Transport = (sink) => {
    wire.cut = () => sink.end("Cut.");
    return transport({ ...sink, line: (text) => wire.deaf || sink.line(text) });
  };
  return [flaky, wire] as const;
}

describe.each([
  { name: "a child", open: async () => stdio("serve") },
  { name: "yuuki connect", open: async () => stdio("connect") },
  { name: "HTTP", open: http },
])("over $name", ({ name, open }) => {
  test("a task with an approval, then a cancel", async () => {
    const client = connect(await open());
    home.model.calls("write_file", { path: "笔记.md", content: "你好" }).says("写好", "了 👋\u2028");
    const { sessionId, runId } = await started(client, "存一条笔记");
    const approval = await seen(client, sessionId, { type: "approval", status: "pending" });
    await client.request("approval.respond", { approvalId: approval.id, allow: true });
    await seen(client, sessionId, { id: runId, status: "completed" });
    expect(client.view.records(sessionId).at(-1)).toMatchObject({ text: "写好了 👋\u2028" });
    expect(readFileSync(join(home.workspace, "笔记.md"), "utf8")).toBe("你好");

    home.model.holds(["Half"]);
    await client.request("run.start", { sessionId, text: "More" });
    await seen(client, sessionId, { status: "streaming", text: "Half" });
    await client.request("run.cancel", { sessionId });
    await seen(client, sessionId, { type: "run", status: "cancelled" });
    await expect(client.openSession("none")).rejects.toMatchObject({ name: "YuukiError", code: "not_found" });
  });

  test("a killed runtime is replaced, and the view is what a new client sees", async () => {
    const transport = await open();
    const client = connect(transport);
    const states: string[] = [];
    client.onStatus(({ state }) => state !== states.at(-1) && states.push(state));
    home.model.holds(["Half"]);
    const { sessionId, runId } = await started(client, "Go");
    await seen(client, sessionId, { status: "streaming", text: "Half" });

    const daemon = name === "a child" ? undefined : await client.request("daemon.status");
    const pid = daemon?.pid ?? runtimeOf(process.pid);
    process.kill(pid, "SIGKILL");
    await until(() => !isAlive(pid));
    if (daemon?.url) await home.yuuki("daemon", "start", "--http", new URL(daemon.url).port);
    await seen(client, sessionId, { id: runId, status: "interrupted" });

    home.model.says("Back");
    const again = await client.request("run.start", { sessionId, text: "Again" });
    await seen(client, sessionId, { id: again.runId, status: "completed" });
    await seen(client, sessionId, { activity: "idle" });
    const fresh = connect(transport);
    await fresh.openSession(sessionId);
    expect(client.view.records(sessionId)).toEqual(fresh.view.records(sessionId));
    expect(states).toEqual(["connected", "reconnecting", "connected"]);
  });
});

test("what happened while the link was down is caught up, deletions too", async () => {
  const transport = await http();
  const [flaky, wire] = unreliable(transport);
  const [client, other] = [connect(flaky, { retryDelaysMs: [] }), connect(transport)];
  const doomed = await other.request("session.new", { workspace: home.workspace });
  await client.watchSessions();
  const gate = home.model.holds(["Hello, "], ["world"]);
  const { sessionId, runId } = await started(client, "Greet");
  await seen(client, sessionId, { text: "Hello, " });

  wire.cut();
  await expect(client.request("session.list")).rejects.toMatchObject({ code: "disconnected", message: "Cut." });
  gate.release();
  await other.openSession(sessionId);
  await seen(other, sessionId, { id: runId, status: "completed" });
  await other.request("session.delete", doomed);
  const born = await other.request("session.new", { workspace: home.workspace });

  client.reconnect();
  await until(() => client.status.state === "connected");
  expect(client.view.records(sessionId)).toEqual(other.view.records(sessionId));
  expect(client.view.sessions().map(({ id }) => id)).toEqual([born.sessionId, sessionId]);
});

test("when answers are lost, a prompt is resent and runs once, and other commands say so", async () => {
  const [flaky, wire] = unreliable(await http());
  const client = connect(flaky);
  const { sessionId } = await client.request("session.new", { workspace: home.workspace });
  const gate = home.model.holds([], ["Once"]);
  wire.deaf = true;
  const renaming = client.request("session.update", { sessionId, title: "New" }).catch((error) => error);
  const starting = client.request("run.start", { sessionId, text: "Go" });
  await gate.reached;
  wire.deaf = false;
  wire.cut();
  gate.release();
  expect(await renaming).toMatchObject({ code: "answer_lost" });
  await seen(client, sessionId, { id: (await starting).runId, status: "completed" });
  expect(client.view.records(sessionId).filter(({ type }) => type === "run")).toHaveLength(1);
});

test("a new runtime is given the session's variables again", async () => {
  const client = connect(stdio("serve"));
  const { sessionId } = await client.request("session.new", { mode: "full", env: { GREETING: "你好" } });
  process.kill(runtimeOf(process.pid), "SIGKILL");
  await until(() => client.status.state === "reconnecting");
  await client.request("tool.call", { sessionId, command: "echo $GREETING" });
  const call = await seen(client, sessionId, { type: "tool", status: "succeeded" });
  expect(call).toMatchObject({ output: expect.stringContaining("你好") });
});

test("history comes in pages, and closing and opening at once loses nothing", async () => {
  const client = connect(stdio("serve", "--load", "1000"));
  const sessionId = (await client.listSessions()).sessions[0]?.id ?? "";
  await client.openSession(sessionId);
  await Promise.all([client.closeSession(sessionId), client.openSession(sessionId)]);
  expect(client.view.ids(sessionId).length).toBeGreaterThanOrEqual(200);
  expect(client.view.ids(sessionId).length).toBeLessThan(1000);
  while (await client.loadOlder(sessionId));
  const places = client.view.records(sessionId).map(({ pos }) => pos);
  expect(places.length).toBeGreaterThanOrEqual(1000);
  expect(places).toEqual([...new Set(places)].sort((a, b) => a - b));
});

test("closing cancels a child's runs and waits for its exit", async () => {
  const client = connect(stdio("serve"));
  const gate = home.model.holds();
  const { sessionId, runId } = await started(client, "Go");
  await gate.reached;
  const pid = runtimeOf(process.pid);
  await client.close();
  expect(isAlive(pid)).toBe(false);
  const next = connect(stdio("serve"));
  await next.openSession(sessionId);
  expect(next.view.get(runId)).toMatchObject({ status: "cancelled" });
});

test.each([
  ["is missing", () => child(join(home.root, "absent")), /cannot be started.*ENOENT/],
  ["is wrong", () => child("sh", ["-c", "echo usage; echo oops >&2; exit 3"]), /status 3\. oops usage/],
  ["never ends a line", () => child("sh", ["-c", "head -c 3000000 /dev/zero"]), /over 1 MiB/],
])("a command that %s fails at once and says why", async (_, transport, cause) => {
  const client = connect(transport());
  await expect(client.request("session.list")).rejects.toThrow(cause);
  expect(client.status.state).toBe("disconnected");
});

test("commands that could go astray are refused before they are sent", async () => {
  const client = connect(stdio("serve"));
  await expect(client.request("run.start", { text: "Go" })).rejects.toMatchObject({ code: "invalid_command" });
  const huge = client.request("run.start", { sessionId: "s", text: "字".repeat(12_000_000) });
  await expect(huge).rejects.toMatchObject({ code: "line_too_long" });
});

test("a wrong code is refused, and a revoked device stops trying", async () => {
  const { url, code } = await home.pairing();
  await expect(pair(url, "AAAAA-AAAAA")).rejects.toMatchObject({ code: "bad_code" });
  const client = connect(sse({ url, token: await pair(url, code, "phone") }));
  await client.request("session.list");
  await home.yuuki("daemon", "revoke", "phone");
  await until(() => client.status.state === "disconnected");
  expect(client.status.code).toBe("unauthorized");
});
