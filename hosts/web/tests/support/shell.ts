/** What a desktop shell does: it loads the bundle from a file, and gives it a bridge. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { lineSplitter } from "@yuuki/client";
import { CHECKOUT, type Scratch } from "@yuuki/client/testing";
import type { Page } from "playwright-core";

const PAGE = `${pathToFileURL(join(CHECKOUT, "yuuki_runtime/web/index.html"))}#bridge`;

// Late, as in a shell that can only inject into a loaded page.
const BRIDGE = `addEventListener("load", () => {
  window.yuuki = {
    connect(onLines, onEnd) {
      window.fromShell = { onLines, onEnd };
      return shellConnect();
    },
    send: (line) => void shellSend(line),
  };
  dispatchEvent(new Event("yuuki-ready"));
})`;

export async function loadOverBridge(page: Page, runtime: { connect(): void; send(line: string): void }) {
  await page.exposeFunction("shellConnect", runtime.connect);
  await page.exposeFunction("shellSend", runtime.send);
  await page.addInitScript(BRIDGE);
  await page.goto(PAGE);
}

/** A page that is reloading hears nothing, and catches up afterwards. */
export const tellPage = (page: Page, listener: "onLines" | "onEnd", value: string[] | string) =>
  page.evaluate(`window.fromShell?.${listener}(${JSON.stringify(value)})`).catch(() => {});

export async function shell(page: Page, home: Scratch, args = ["serve"]) {
  let child: ChildProcessWithoutNullStreams | undefined;
  let closed = false;
  await loadOverBridge(page, {
    connect() {
      if (child || closed) return;
      child = spawn(home.command, args, { env: home.env, cwd: home.workspace });
      const split = lineSplitter();
      child.stdout.on("data", (bytes) => tellPage(page, "onLines", [...split(bytes)]));
      child.stderr.resume();
      child.stdin.on("error", () => {});
      child.on("close", (status, signal) => {
        child = undefined;
        tellPage(page, "onEnd", `The runtime ended with ${signal ?? status}.`);
      });
    },
    send: (line) => void child?.stdin.write(`${line}\n`),
  });
  async function kill(signal: NodeJS.Signals) {
    if (child?.kill(signal)) await once(child, "close");
  }
  return {
    kill: () => kill("SIGKILL"),
    signal: (signal: NodeJS.Signals) => child?.kill(signal),
    close() {
      closed = true;
      return kill("SIGTERM");
    },
  };
}
