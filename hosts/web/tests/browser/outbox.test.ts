import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { Client, pair, type Run, type Session, sse } from "@yuuki/client";
import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { blankPage, countOf, type Options, scratchHome, textOf, typedIn } from "../support/fixtures";
import { type Fault, faultyProxy } from "../support/proxy";
import { userOf } from "../support/user";

const LONG = { timeout: 60_000 };
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const FILES = [
  { name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") },
  { name: "笔记.txt", mimeType: "text/plain", buffer: Buffer.from("记得买牛奶") },
];

/** A browser behind the proxy, and a client beside it that sees what really ran. */
async function overBadNetwork(options: Options = {}) {
  const home = await scratchHome(options);
  const link = new URL((await home.yuuki("web", "--no-open", "--port", "0")).trim());
  const { url, code } = JSON.parse(await home.yuuki("daemon", "pair", "--admin", "--json"));
  const witness = new Client(sse({ url, token: await pair(url, code) }));
  const network = await faultyProxy(Number(link.port));
  onTestFinished(() => witness.close().then(network.close));
  link.port = String(network.port);
  const user = await blankPage(options);
  await user.page.goto(link.href);
  await user.button(/^Mode: (?!Mode)/).waitFor();
  async function ran(): Promise<string[]> {
    const { sessions } = await witness.listSessions();
    for (const { id } of sessions) await witness.openSession(id, 1000);
    const records = sessions.flatMap(({ id }) => witness.view.records(id));
    return records.flatMap((each) => (each.type === "run" || each.type === "steer" ? each.text : []));
  }
  async function anotherTab() {
    const page = await user.page.context().newPage();
    await page.goto(link.origin);
    await page.getByTestId("composer").waitFor();
    return userOf(page);
  }
  const unsent = user.page.getByTestId("unsent");
  return { ...user, home, model: home.model, network, witness, ran, unsent, anotherTab };
}

async function attachFiles(page: Page): Promise<void> {
  const [picker] = await Promise.all([page.waitForEvent("filechooser"), userOf(page).button("Attach files").click()]);
  await picker.setFiles(FILES);
  await countOf(page.locator(".attachment")).toBe(2);
}

test("a prompt sent into silence is shown as unsent, outlasts a reload with its files, and runs once", async () => {
  const { page, model, network, send, record, unsent, ran } = await overBadNetwork();
  model.says("Seen.");
  await attachFiles(page);
  network.fail("silent");
  await send("Look");
  await textOf(unsent).toMatch(/Look.*dot\.png/s);
  network.fail("cut");
  network.mend();
  await page.reload();
  await record("run", "completed").waitFor();
  await countOf(unsent).toBe(0);
  expect(await ran()).toEqual(["Look"]);
  expect(JSON.stringify(model.requests[0].messages)).toMatch(/记得买牛奶/);
  expect(JSON.stringify(model.requests[0].messages)).toMatch(/data:image\/png/);
});

test("a link that has gone silent is replaced with no help from the user", async () => {
  const { page, network, send, record, ran } = await overBadNetwork();
  await send("!echo one");
  await record("run", "completed").waitFor();
  network.fail("silent");
  await send("!echo two");
  await page.getByTestId("connection").waitFor(LONG);
  network.mend();
  await record("run", "completed").nth(1).waitFor(LONG);
  expect(await ran()).toEqual(["!echo one", "!echo two"]);
}, 120_000);

test("a steer whose answer is cut for 5 s arrives once, and does not return to the draft", async () => {
  const { page, model, network, composer, send, record, unsent, ran } = await overBadNetwork();
  const gate = model.holds(["Working"]);
  model.says("Briefly.");
  await send("Go");
  await record("message", "streaming").waitFor();
  network.fail("deaf");
  await send("Be brief");
  await expect.poll(ran).toEqual(["Go", "Be brief"]);
  network.fail("cut");
  await pause(5000);
  await textOf(unsent).toContain("Not confirmed yet");
  expect(await page.locator("body").innerText()).not.toMatch(/run\.\w|may or may not/);
  network.mend();
  await record("steer", "pending").waitFor();
  await countOf(unsent).toBe(0);
  gate.release();
  await record("run", "completed").waitFor();
  await typedIn(composer).toBe("");
  expect(await ran()).toEqual(["Go", "Be brief"]);
});

test("a prompt that was taken back does not run when its packets arrive after all", async () => {
  const { page, network, composer, send, record, button, ran } = await overBadNetwork();
  await send("!echo one");
  await record("run", "completed").waitFor();
  network.fail("late");
  await send("!echo never");
  await page.locator("[data-testid=unsent][data-status=sending]").waitFor();
  await expect.poll(network.held).toBeGreaterThan(0);
  await button("Take back").click();
  await page.getByText("Taking back…").waitFor();
  network.mend();
  await composer.waitFor();
  await expect.poll(() => composer.inputValue(), LONG).toBe("!echo never");
  network.release();
  await send("!echo two");
  await countOf(record("run", "completed")).toBe(2);
  expect(await ran()).toEqual(["!echo one", "!echo two"]);
}, 120_000);

test("a prompt that had arrived cannot be taken back, and says so", async () => {
  const { page, network, composer, send, record, button, ran } = await overBadNetwork();
  await send("!echo one");
  await record("run", "completed").waitFor();
  network.fail("deaf");
  await send("!echo two");
  await expect.poll(ran).toHaveLength(2);
  await button("Take back").click();
  network.fail("cut");
  network.mend();
  await page.getByText("already had that message").waitFor();
  await typedIn(composer).toBe("");
});

test("prompts that are handed back return one by one, whole, and only to the tab that sent them", async () => {
  const { page, model, composer, send, record, button, unsent, anotherTab } = await overBadNetwork();
  model.holds(["Working"]);
  model.says("Done.");
  await send("Go");
  await record("message", "streaming").waitFor();
  const other = await anotherTab();
  await other.page.locator(".session").click();
  await send("!git status");
  await attachFiles(page);
  await send("touch up the README wording");
  await countOf(other.record("run", "queued")).toBe(2);
  await other.page.getByTestId("stop").click();
  await typedIn(composer).toBe("!git status");
  await textOf(unsent).toMatch(/touch up the README wording.*dot\.png/s);
  await typedIn(other.composer).toBe("");

  await button("Edit").click();
  await typedIn(composer).toBe("touch up the README wording");
  await textOf(unsent).toContain("!git status");
  await page.reload();
  await countOf(page.locator(".attachment")).toBe(2);
  await composer.press("Enter");
  await record("run", "completed").waitFor();
  expect(JSON.stringify(model.requests[1].messages)).toMatch(/记得买牛奶/);

  await send("/undo");
  await page.getByRole("dialog").getByRole("button", { name: "Undo" }).click();
  await typedIn(composer).toBe("touch up the README wording");
  await countOf(page.locator(".attachment")).toBe(2);
});

test("the tab that withdraws a prompt takes it, and each tab's draft is its own", async () => {
  const { page, model, composer, send, record, button, anotherTab } = await overBadNetwork();
  model.holds(["Working"]);
  await composer.fill("half a thought");
  const other = await anotherTab();
  await typedIn(other.composer).toBe("");
  await other.send("Go");
  await other.record("message", "streaming").waitFor();
  await page.reload();
  await typedIn(composer).toBe("half a thought");

  await page.locator(".session").click();
  await attachFiles(page);
  await send("Then this");
  await other.button("Take back").click();
  await typedIn(other.composer).toBe("Then this");
  await countOf(other.page.locator(".attachment")).toBe(2);
  await countOf(record("run", "queued")).toBe(0);
  await typedIn(composer).toBe("");

  await button("New session").click();
  await page.close();
  await typedIn((await anotherTab()).composer).toBe("half a thought");
});

test("a new session gets the folder and mode on the screen, after a reload or a change of the defaults", async () => {
  const { page, home, witness, composer, send, record, button } = await overBadNetwork();
  const newest = async () => (await witness.listSessions()).sessions[0] as Session;
  await witness.request("settings.save", { settings: { mode: "full" } });
  const shown = await button(/^Mode: /).innerText();
  await send("!echo one");
  await record("run", "completed").waitFor();
  expect((await newest()).mode).toBe(shown.includes("Full") ? "full" : "ask");

  mkdirSync(join(home.workspace, "inner"));
  await button("New session").click();
  await button(/^Workspace: /).click();
  await button("inner").click();
  await typedIn(page.getByLabel("Folder path")).toMatch(/inner$/);
  await button("Use this folder").click();
  await button(/^Mode: /).click();
  await page.getByRole("dialog").getByRole("button", { name: /^Plan/ }).click();
  await composer.fill("!echo two");
  await page.reload();
  await button("Mode: Plan").waitFor();
  await composer.press("Enter");
  await record("run").waitFor();
  expect(await newest()).toMatchObject({ mode: "plan", workspace: join(home.workspace, "inner") });
});

test("a prompt written offline is not sent into a mode that someone has changed meanwhile", async () => {
  const { page, network, witness, composer, send, record, ran } = await overBadNetwork();
  await send("!echo one");
  await record("run", "completed").waitFor();
  network.fail("cut");
  await page.getByTestId("connection").waitFor();
  await send("Clean up");
  const [session] = (await witness.listSessions()).sessions;
  await witness.request("session.update", { sessionId: session?.id ?? "", mode: "full" });
  network.mend();
  await typedIn(composer).toBe("Clean up");
  await page.getByRole("alert").getByText("has changed since you wrote this").waitFor();
  expect(await ran()).toEqual(["!echo one"]);
});

test("a silent provider and a failed run offer Retry", async () => {
  const { model, send, record, button, witness, ran } = await overBadNetwork({
    prepare({ home }) {
      const path = join(home, "config.toml");
      writeFileSync(path, `idle_timeout = 16\n${readFileSync(path, "utf8")}`);
    },
  });
  model.holds();
  model.fails(400).says("At last.");
  await send("Go");
  await record("notice").getByRole("button", { name: "Retry" }).click();
  await record("run", "failed").getByRole("button", { name: "Retry" }).click();
  await textOf(record("message").last()).toBe("At last.");
  await countOf(button("Retry")).toBe(0);
  await ran();
  const runs = witness.view.records(witness.view.sessions()[0]?.id ?? "").filter(({ type }) => type === "run") as Run[];
  expect(runs.map(({ retryOf }) => retryOf)).toEqual([undefined, runs[0]?.id]);
});

/** The Lehmer generator, so that a seed always makes the same choices. */
function chooser(seed: number) {
  let state = seed * 7919 + 104_729;
  return <T>(...options: T[]): T => {
    state = (state * 48_271) % 2_147_483_647;
    return options[state % options.length] as T;
  };
}

const SEEDS = (process.env.SEEDS ?? "1 2 3").split(" ").map(Number);

test.each(SEEDS)(
  "each prompt runs once, in order, or is on the screen unsent (seed %i)",
  { timeout: 240_000 },
  async (seed) => {
    const { page, model, network, composer, send, button, unsent, ran, anotherTab } = await overBadNetwork();
    const pick = chooser(seed);
    const prompts = Array.from({ length: 10 }, (_, index) => `${pick("!echo", "say")} ${seed}-${index}.`);
    for (const _ of prompts) model.says("Yes.");
    if (seed % 2 === 0) await anotherTab();
    const takenBack: string[] = [];
    for (const text of prompts) {
      // What has come back into the draft would be typed over, so it is noted as seen.
      takenBack.push(await composer.inputValue());
      const fault = pick<Fault>("silent", "deaf", "cut", "late");
      const faultFirst = pick(true, false);
      network.delay(pick(0, 0, 40, 150));
      if (faultFirst) network.fail(fault);
      await send(text, pick("Enter", "Alt+Enter"));
      await pause(pick(0, 20, 200));
      if (!faultFirst) network.fail(fault);
      await pause(pick(0, 100, 600));
      const regret = pick(true, false, false);
      if (regret)
        await unsent
          .getByLabel("Take back")
          .last()
          .click({ timeout: 1000 })
          .catch(() => {});
      const reload = pick(true, false);
      // Otherwise each round would wait for the page to notice the silence, which another test covers.
      if (fault !== "late") network.fail("cut");
      network.mend();
      network.release();
      if (reload) await page.reload();
      await composer.waitFor();
      // A prompt that returns between the look at the draft and the typing would be typed over.
      if (regret) await expect.poll(() => page.locator("[data-status=recalling]").count(), LONG).toBe(0);
      if (regret) await pause(500);
    }
    network.delay(0);
    await expect.poll(() => unsent.and(page.locator(":not([data-status=returned])")).count(), LONG).toBe(0);
    await countOf(button("Stop")).toBe(0);
    // Just after a reload the list is still empty, so a prompt that is on its way may yet appear in it.
    const returned = unsent.and(page.locator("[data-status=returned]"));
    takenBack.push(await composer.inputValue(), ...(await returned.allInnerTexts()));
    if (await button(/unsent elsewhere/).count()) {
      await button(/unsent elsewhere/).click();
      await unsent.first().waitFor();
      takenBack.push(...(await returned.allInnerTexts()));
    }
    await button("New session").click();
    takenBack.push(await composer.inputValue());
    const isBack = (text: string) => takenBack.some((each) => each.includes(text));
    await expect.poll(ran, LONG).toEqual(prompts.filter((text) => !isBack(text)));
  },
);
