// The shell around a bare page that has only the client.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { conformanceCases, descendants, isAlive, RECITER, runtimeOf, until } from "@yuuki/client/testing";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { desktop, open, SHELL } from "./window.js";

const SCRIPT = `
  import { Client, bridge } from "@yuuki/client";
  import { recite } from "@yuuki/client/testing/recite";
  Object.assign(window, { Client, bridge, recite });`;

async function bare(...command: string[]) {
  const home = await desktop();
  const folder = join(home.root, "界面 #1 'a'");
  mkdirSync(folder);
  buildSync({ stdin: { contents: SCRIPT, resolveDir: SHELL }, bundle: true, outfile: join(folder, "page.js") });
  const page = '<!doctype html><meta charset="utf-8"><script src="page.js"></script><a>A link</a>';
  for (const name of ["index.html", "other.html"]) writeFileSync(join(folder, name), page);
  const args = ["--ui", join(folder, "index.html"), ...command];
  return { home, window: await open(home, ...args) };
}

const CONNECT = "void (window.client = new Client(bridge(yuuki)))";

test("every conformance case comes through the shell", async () => {
  const { window } = await bare(...RECITER);
  expect(conformanceCases().length).toBeGreaterThan(0);
  for (const { name, path, expected } of conformanceCases()) {
    expect(await window.awaited(`recite(bridge(yuuki), ${JSON.stringify(path)})`), name).toEqual(expected);
  }
});

test("text that looks like code arrives as text, and commands keep their order", async () => {
  const { window } = await bare();
  const title = `'"\`\${window.ran = 1}\`]); window.ran = 1; // </script> \\ \\u0041 %s 世界 👋`;
  await window.js(CONNECT);
  const { sessionId } = await window.awaited(`client.request("session.new")`);
  await window.js(`void (window.titles = [], client.onRecord(record => titles.push(record.title)))`);
  const titles = Array.from({ length: 100 }, (_, index) => `${index} ${title}`);
  const update = `title => client.request("session.update", { sessionId: "${sessionId}", title })`;
  await window.awaited(`Promise.all(${JSON.stringify(titles)}.map(${update}))`);
  expect(await window.js("[titles, window.ran]")).toEqual([titles, null]);
});

test("the window stays on the UI, and only web links go to the browser", async () => {
  const { home, window } = await bare();
  await window.js("window.same = true");
  const web = `${home.model.url}/page`;
  const links = ["other.html", "mailto:a@example.com", "data:text/html,a", "about:blank", "yuuki-test:a", web];
  await window.js(`location.href = "other.html"`);
  await window.js(`location.href = "${web}-by-script"`);
  await window.js(
    `void document.body.append(Object.assign(document.createElement("iframe"), { src: "${web}-frame" }))`,
  );
  for (const [round, target] of ["_self", "_blank"].entries()) {
    for (const href of links) {
      await window.js(`Object.assign(document.querySelector("a"), ${JSON.stringify({ href, target })}).click()`);
    }
    await until(() => home.browsed().length > round);
  }
  expect(home.browsed()).toEqual([web, web]);
  expect(await window.js("[window.same, frames[0].location.href]")).toEqual([true, "about:blank"]);
});

test("a message without the page's secret is not heard", async () => {
  const { window } = await bare();
  await window.js(CONNECT);
  await window.awaited(`client.request("session.list")`);
  const message = JSON.stringify({ funcName: "send", params: '{"op":"session.new"}', id: "made-up" });
  await window.js(`void webkit.messageHandlers.jsBridge.postMessage(${JSON.stringify(message)})`);
  expect(await window.awaited(`client.request("session.list")`)).toMatchObject({ sessions: [] });
  expect(await window.js("typeof pywebview")).toBe("undefined");
});

test("a command that cannot start is named", async () => {
  const { window } = await bare("./absent");
  await window.js(CONNECT);
  expect(await window.awaited(`client.request("session.list")`)).toMatch(/cannot be started.*absent/);
});

test("yuuki connect reaches the daemon, which outlives the window", async () => {
  const { home, window } = await bare(join(SHELL, "../../.venv/bin/yuuki"), "connect");
  await window.js(CONNECT);
  const { pid } = await window.awaited(`client.request("daemon.status")`);
  await window.close();
  expect(isAlive(pid)).toBe(true);
  await home.yuuki("daemon", "stop");
});

test.each(["closing the window", "killing the shell"])("%s under load leaves no process", async (ending) => {
  const { window } = await bare(join(SHELL, "../../.venv/bin/yuuki"), "serve", "--load", "10000");
  await window.js(CONNECT);
  await window.awaited(`client.request("session.open", { sessionId: "s000000000000001", after: 0 })`);
  expect(await window.js(`client.view.ids("s000000000000001").length`)).toBeGreaterThanOrEqual(10_000);
  await window.js(`void client.request("session.open", { sessionId: "s000000000000001", after: 0 })`);
  const family = descendants(window.pid);
  expect(family.length).toBeGreaterThan(1);
  if (ending === "killing the shell") process.kill(window.pid, "SIGKILL");
  else expect(await window.close()).toBe(0);
  await until(() => !family.some(({ pid }) => isAlive(pid)));
});

test("a crashed page comes back to the same runtime", async () => {
  const { window } = await bare();
  await window.js(CONNECT);
  await window.awaited(`client.request("session.list")`);
  const runtime = runtimeOf(window.pid);
  const page = descendants(window.pid).find(({ command }) => command.includes("WebKitWebProcess"));
  if (!page) throw new Error("The page has no process.");
  process.kill(page.pid, "SIGKILL");
  await window.sees("!window.client && window.yuuki");
  await window.js(CONNECT);
  await window.awaited(`client.request("session.list")`);
  expect(runtimeOf(window.pid)).toBe(runtime);
});
