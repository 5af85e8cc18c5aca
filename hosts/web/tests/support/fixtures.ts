import { type Scratch, scratch } from "@yuuki/client/testing";
import type { Browser, BrowserContextOptions, Locator } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launch, newPage } from "./browser";
import { shell } from "./shell";
import { userOf } from "./user";

let browser: Browser;
beforeAll(async () => {
  browser = await launch();
});
afterAll(() => browser.close());

export async function blankPage(options?: BrowserContextOptions) {
  const { page, problems } = await newPage(browser, options);
  onTestFinished(async () => {
    await page.context().close();
    expect(problems).toEqual([]);
  });
  return userOf(page);
}

export interface Options extends BrowserContextOptions {
  mode?: string;
  /** Runs before the runtime starts. */
  prepare?: (home: Scratch) => unknown;
}

export async function scratchHome({ mode = "ask", prepare }: Options = {}) {
  const home = await scratch(`mode = "${mode}"`);
  onTestFinished(() => home.close());
  await prepare?.(home);
  return home;
}

/** A browser that followed the link of `yuuki web`. */
export async function inBrowser(options: Options = {}) {
  const home = await scratchHome(options);
  const link = (await home.yuuki("web", "--no-open", "--port", "0")).trim();
  const user = await blankPage(options);
  await user.page.goto(link);
  await user.composer.waitFor();
  return { ...user, home, model: home.model, link };
}

export async function inShell(options: Options & { args?: string[] } = {}) {
  const home = await scratchHome(options);
  const user = await blankPage(options);
  const runtime = await shell(user.page, home, options.args);
  onTestFinished(runtime.close);
  await user.composer.waitFor();
  return { ...user, home, model: home.model, runtime };
}

export const textOf = (locator: Locator) => expect.poll(() => locator.innerText());
export const typedIn = (locator: Locator) => expect.poll(() => locator.inputValue());
export const countOf = (locator: Locator) => expect.poll(() => locator.count());
