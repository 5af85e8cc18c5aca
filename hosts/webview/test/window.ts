import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { CHECKOUT, type Scratch, scratch, until } from "@yuuki/client/testing";
import { onTestFinished } from "vitest";

export const SHELL = join(CHECKOUT, "hosts/webview");

const linesOf = (stream: unknown) => createInterface(stream as NodeJS.ReadableStream)[Symbol.asyncIterator]();

/** A scratch home with a screen of its own, and a browser that only notes its links. */
export async function desktop() {
  const home = await scratch();
  const screen = spawn("Xvfb", ["-displayfd", "1", "-screen", "0", "1180x800x24", "-nolisten", "tcp", "-noreset"], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  onTestFinished(async () => {
    screen.kill();
    await home.close();
  });
  const [browser, links] = [join(home.root, "browser"), join(home.root, "links")];
  writeFileSync(browser, `#!/bin/sh\necho "$1" >> '${links}'\n`, { mode: 0o755 });
  Object.assign(home.env, {
    DISPLAY: `:${(await linesOf(screen.stdout).next()).value}`,
    BROWSER: browser,
    // Or GTK would start a bus that outlives the test.
    DBUS_SESSION_BUS_ADDRESS: "disabled:",
    NO_AT_BRIDGE: "1",
  });
  return { ...home, browsed: () => (existsSync(links) ? readFileSync(links, "utf8").trim().split("\n") : []) };
}

export async function open(home: Scratch, ...args: string[]) {
  const shell = spawn(join(SHELL, ".venv/bin/python"), [join(SHELL, "test/driven.py"), ...args], {
    env: home.env,
    cwd: home.workspace,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const [exited, answers] = [once(shell, "exit"), linesOf(shell.stdout)];
  const xdotool = (...words: string[]) => void execFileSync("xdotool", words, { env: home.env });

  /** The value of an expression in the page. */
  async function js(expression: string): Promise<any> {
    // pywebview counts a script's length in characters, and WebKit in bytes.
    const ascii = expression.replace(/[^\0-~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    shell.stdin.write(`${JSON.stringify(`JSON.stringify((${ascii}) ?? null)`)}\n`);
    return JSON.parse((await answers.next()).value);
  }
  const sees = (expression: string) =>
    until(() => js(expression)).catch(async () => {
      throw new Error(`Never true: ${expression}\n${await js("document.body.innerText")}`);
    });

  async function close(): Promise<unknown> {
    if (shell.exitCode === null && shell.signalCode === null) shell.stdin.end("null\n");
    return (await exited)[0];
  }
  onTestFinished(async () => void (await close()));
  await sees("window.yuuki");

  return {
    ...{ pid: shell.pid ?? 0, js, sees, close, xdotool },
    async awaited(expression: string): Promise<any> {
      await js(`void (window.settled = null, ${expression}).then(value => settled = [value], e => settled = ["" + e])`);
      return (await sees("settled"))[0];
    },
    /** With the real pointer. */
    async click(selector: string): Promise<void> {
      const box = await sees(
        `document.querySelector(${JSON.stringify(`${selector}:not(:disabled)`)})?.getBoundingClientRect()`,
      );
      const middle = [box.x + box.width / 2, box.y + box.height / 2].map((each) => String(Math.round(each)));
      xdotool("mousemove", ...middle, "click", "1");
    },
    async reload(): Promise<void> {
      await js("window.old = true");
      xdotool("mousemove", "600", "20", "key", "ctrl+r");
      await sees("!window.old && window.yuuki");
    },
  };
}
