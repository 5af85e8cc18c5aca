import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { blankPage, countOf, inBrowser, inShell, scratchHome, textOf, typedIn } from "../support/fixtures";

test("a first start leads from a key to an answer, and the first prompt is kept", async () => {
  const { page, model, home, composer, send, record, button } = await inBrowser({
    prepare: ({ home, model }) =>
      writeFileSync(join(home, "config.toml"), `[providers.deepseek]\nbase_url = "${model.url}"\n`),
  });
  model.says("Hello there.");
  await button("Set up a model").click();
  await page.keyboard.press("Escape");
  await composer.fill("Hello");
  await button("Set up a model").click();
  await page.getByLabel("API key").fill("sk-made-up-0123456789");
  await button("Connect").click();
  await button("other").click();
  await button("Use this model").click();
  await countOf(page.getByRole("dialog")).toBe(0);
  await typedIn(composer).toBe("Hello");
  await send("Hello");
  await record("run", "completed").waitFor();
  expect(model.requests[0].model).toBe("other");
  expect(readFileSync(join(home.home, "config.toml"), "utf8")).toContain('model = "deepseek/other"');
  expect(await page.evaluate(() => JSON.stringify(localStorage) + document.body.innerHTML)).not.toContain("sk-made-up");
  await button("Settings").click();
  await button("Providers").click();
  await button("Remove deepseek").click();
  await button("Remove").click();
  await page.getByText("No provider is set up yet.").waitFor();
});

test("a server of one's own can be added", async () => {
  const { page, model, send, record, button } = await inShell({
    prepare: ({ home }) => writeFileSync(join(home, "config.toml"), ""),
  });
  model.says("Hello there.");
  await button("Set up a model").click();
  await page.getByLabel("Provider").selectOption({ label: "Another OpenAI-compatible server…" });
  await page.getByLabel("Name").fill("lab");
  await page.getByLabel("Base URL").fill(model.url);
  await button("Connect").click();
  await button("scripted").click();
  await button("Use this model").click();
  await countOf(page.getByRole("dialog")).toBe(0);
  await send("Hello");
  await record("run", "completed").waitFor();
});

test("the workspace, the mode and the model can be chosen", async () => {
  const { page, model, home, send, record, button } = await inShell({
    prepare: ({ workspace }) => mkdirSync(join(workspace, "项目")),
  });
  model.calls("write_file", { path: "a", content: "here" }).says("Done.").says("Other.");
  await button(/^Workspace/).click();
  await button("项目").click();
  await button("Use this folder").click();
  await button("Mode: Ask").click();
  await button(/^Auto/).click();
  await countOf(page.getByRole("dialog")).toBe(0);
  await send("Write");
  await record("run", "completed").waitFor();
  expect(readFileSync(join(home.workspace, "项目/a"), "utf8")).toBe("here");
  await button("Model: scripted").click();
  await page.getByRole("textbox", { name: "Model" }).fill("other");
  await page.keyboard.press("Enter");
  await countOf(page.getByRole("dialog")).toBe(0);
  await send("Again");
  await countOf(record("run", "completed")).toBe(2);
  expect(model.requests.map((request) => request.model)).toEqual(["scripted", "scripted", "other"]);
});

test("a device pairs by a code, sees only what it may do, and pairs again once revoked", async () => {
  const home = await scratchHome();
  const { url } = await home.pairing();
  const { page, composer, button } = await blankPage();
  async function enterCode() {
    await page
      .getByLabel("Pairing code")
      .fill(JSON.parse(await home.yuuki("daemon", "pair", "--name", "phone", "--json")).code);
    await button("Pair").click();
    await composer.waitFor();
  }
  await page.goto(`${url}/#pair=WRONG-WRONG`);
  await textOf(page.getByRole("alert")).toContain("code");
  expect(page.url()).toBe(`${url}/`);
  await enterCode();

  await button("Mode: Ask").click();
  await textOf(page.getByRole("dialog")).toContain("Auto");
  expect(await page.getByRole("dialog").innerText()).not.toContain("Full access");
  await page.keyboard.press("Escape");
  await button(/^Model/).click();
  await button("Connect").waitFor();
  expect(await page.getByLabel("API key").count()).toBe(0);
  await page.keyboard.press("Escape");
  await button("Settings").click();
  expect(await page.getByRole("dialog").innerText()).not.toContain("Providers");

  await home.yuuki("daemon", "revoke", "phone");
  await textOf(page.getByRole("alert")).toContain("no longer paired");
  await enterCode();
});

test("a browser that pairs again stays one device, and a code with other rights does not change it", async () => {
  const home = await scratchHome();
  const { page, composer } = await blankPage();
  async function follow(link: string) {
    await page.goto("about:blank");
    await page.goto(link.trim());
    await composer.waitFor();
    return JSON.parse(await home.yuuki("daemon", "devices", "--json")).devices;
  }
  const first = await follow(await home.yuuki("web", "--no-open", "--port", "0"));
  expect(await follow(await home.yuuki("web", "--no-open"))).toEqual(first);
  const { link } = JSON.parse(await home.yuuki("daemon", "pair", "--json"));
  expect(await follow(link)).toEqual([...first, expect.objectContaining({ admin: false })]);
});

test("a Chinese phone gets Chinese labels, a drawer and nothing wider than its screen", async () => {
  const { page, model, composer, send, record, button } = await inShell({
    locale: "zh-CN",
    viewport: { width: 360, height: 700 },
    hasTouch: true,
  });
  model.responds({ content: `**重点：**${"long".repeat(80)}` }).calls("shell", { command: `touch ${"x".repeat(200)}` });
  await send("你好");
  await typedIn(composer).toBe("你好\n");
  await button("发送").tap();
  await textOf(record("message").locator("strong")).toBe("重点：");
  await record("run", "completed").waitFor();
  await send("再来", "Control+Enter");
  await textOf(page.getByTestId("deny")).toBe("拒绝");
  const tooWide = await page
    .locator("main :is(button, p, pre)")
    .evaluateAll((all) => all.filter((x) => x.getBoundingClientRect().right > innerWidth).length);
  expect(tooWide).toBe(0);
  await button("会话").click();
  await button("新会话").click();
  await page.getByText("今天想做点什么？").click();
});
