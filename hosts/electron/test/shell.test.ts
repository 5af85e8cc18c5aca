import { readFileSync } from "node:fs";
import { join } from "node:path";
import { bridge, Client } from "@yuuki/client";
import * as testing from "@yuuki/client/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { launch } from "./electron.js";

const { conformanceCases, isAlive, RECITER, recite, runtimeOf, scratch, until } = testing;

async function opened(command: readonly string[] = []) {
  const home = await scratch();
  const electron = await launch(home, command);
  const clients: Client[] = [];
  onTestFinished(async () => {
    await Promise.all(clients.map((client) => client.close()));
    await electron.close();
    await home.close();
  });
  const reload = () => clients[clients.push(new Client(bridge(electron.load().yuuki))) - 1] as Client;
  return { ...electron, home, reload };
}

const seen = (client: Client, sessionId: string, status: string) =>
  until(() => client.view.records(sessionId).find((record) => "status" in record && record.status === status));

test.each(conformanceCases())("conformance: $name", async ({ path, expected }) => {
  const { load } = await opened(RECITER);
  expect(await recite(bridge(load().yuuki), path)).toEqual(expected);
});

test("a task goes on across a reload, and the next is cancelled", async () => {
  const { home, reload } = await opened();
  home.model.calls("write_file", { path: "笔记.md", content: "你好" }).says("写好了");
  const first = reload();
  const { sessionId } = await first.request("session.new");
  await first.request("run.start", { sessionId, text: "存一条笔记" });
  await until(() => first.view.records(sessionId).some(({ type }) => type === "approval"));

  const client = reload();
  await client.openSession(sessionId);
  await client.request("approval.respond", { approvalId: (await seen(client, sessionId, "pending")).id, allow: true });
  await seen(client, sessionId, "completed");
  expect(readFileSync(join(home.workspace, "笔记.md"), "utf8")).toBe("你好");

  home.model.holds(["Half"]);
  await client.request("run.start", { sessionId, text: "More" });
  await seen(client, sessionId, "streaming");
  await client.request("run.cancel", { sessionId });
  await seen(client, sessionId, "cancelled");
});

test("a killed runtime is restarted, and closing the window ends the new one", async () => {
  const { home, reload, close } = await opened();
  const client = reload();
  const causes: unknown[] = [];
  client.onStatus(({ cause }) => causes.push(cause));
  home.model.holds(["Half"]);
  const { sessionId } = await client.request("session.new");
  await client.request("run.start", { sessionId, text: "Go" });
  await seen(client, sessionId, "streaming");
  process.kill(runtimeOf(process.pid), "SIGKILL");
  await seen(client, sessionId, "interrupted");
  expect(causes).toContain("SIGKILL killed the runtime.");

  const second = runtimeOf(process.pid);
  await close();
  expect(isAlive(second)).toBe(false);
});

test("the page is isolated, and gets two functions", async () => {
  const { options, load } = await opened();
  expect(options.webPreferences).toMatchObject({ contextIsolation: true, sandbox: true, nodeIntegration: false });
  expect(load()).toEqual({ yuuki: { connect: expect.any(Function), send: expect.any(Function) } });
});

test("only the UI's own frame is heard, and only it is told", async () => {
  const { reload, ipcMain, contents } = await opened();
  const client = reload();
  await client.request("session.list");
  const page = contents.mainFrame;
  const send = (sender: object, senderFrame: object | null, title: string) =>
    ipcMain.emit("yuuki:send", { sender, senderFrame }, JSON.stringify({ op: "session.new", title }));

  send({}, page, "another window");
  send(contents, { ...page }, "an inner frame");
  send(contents, null, "a frame that has gone");
  send(contents, page, "the UI");
  contents.mainFrame = { url: `${page.url.split("#")[0]}.other` };
  send(contents, contents.mainFrame, "another page");
  const [told, look] = [vi.spyOn(contents, "send"), vi.spyOn(contents, "isDestroyed")];
  await until(() => look.mock.calls.length);
  expect(told).not.toHaveBeenCalled();

  contents.mainFrame = page;
  expect((await client.request("session.list")).sessions.map(({ title }) => title)).toEqual(["the UI"]);
});

test("the window stays on the UI, and only web links go to the browser", async () => {
  const { contents, shell } = await opened();
  const goes = (url: string, isMainFrame = true) => {
    const preventDefault = vi.fn();
    contents.emit("will-frame-navigate", { url, isMainFrame, preventDefault });
    return !preventDefault.mock.calls.length;
  };
  const [popUp] = contents.setWindowOpenHandler.mock.calls[0] ?? [];
  expect([goes(contents.mainFrame.url), goes("https://example.com/frame", false)]).toEqual([true, false]);
  for (const url of ["https://example.com/", "file:///tmp/other.html", "mailto:a@example.com", "data:text/html,a"]) {
    expect([goes(url), popUp({ url })]).toEqual([false, { action: "deny" }]);
  }
  expect(shell.openExternal.mock.calls).toEqual([["https://example.com/"], ["https://example.com/"]]);
});
