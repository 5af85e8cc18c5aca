import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { countOf, inBrowser, typedIn } from "../support/fixtures";

const LONG = "a_name_that_goes_on_and_on_without_any_place_to_break_it";

test.each([
  ["en-US", "Loading…"],
  ["zh-CN", "加载中"],
])("no tab of the settings is wider than a phone, in %s", async (locale, loading) => {
  const { page, model, send, record } = await inBrowser({
    locale,
    viewport: { width: 360, height: 640 },
    prepare({ home, workspace, model }) {
      const provider = `[providers.${LONG}]\nbase_url = "${model.url}"\nwire = "openai-chat"\n`;
      writeFileSync(join(home, "config.toml"), `model = "${LONG}/scripted"\n${provider}`);
      writeFileSync(join(workspace, ".mcp.json"), JSON.stringify({ mcpServers: { [LONG]: { command: `./${LONG}` } } }));
    },
  });
  model.calls("shell", { command: `touch ${LONG}` }).says("Done.");
  await send("Touch");
  await page.getByRole("button", { name: /This project|本项目内允许/ }).click();
  await record("run", "completed").waitFor();
  await send("/permissions");
  const dialog = page.getByRole("dialog");
  const tabs = dialog.locator(".tabs button");
  await countOf(tabs).toBe(6);
  for (const tab of await tabs.all()) {
    await tab.click();
    await countOf(dialog.getByText(loading)).toBe(0);
    const outside = await dialog.locator("> .stack").evaluate((box) => {
      const edge = box.getBoundingClientRect().right - Number.parseFloat(getComputedStyle(box).paddingRight);
      const beyond = [...box.querySelectorAll("*")].filter((each) => each.getBoundingClientRect().right > edge + 1);
      return { scrolls: box.scrollWidth > box.clientWidth, texts: beyond.map((each) => each.textContent) };
    });
    expect.soft(outside, await tab.innerText()).toEqual({ scrolls: false, texts: [] });
  }
});

test("a choice that is not saved yet outlasts a look at another tab", async () => {
  const { page, button } = await inBrowser();
  const mode = page.getByLabel("Default mode");
  await button("Settings").click();
  await mode.selectOption("auto");
  await page.getByLabel("Language").selectOption("en");
  await button("Devices").click();
  await button("Pair a device").waitFor();
  expect(await mode.isVisible()).toBe(false);
  await button("General").click();
  expect(await page.getByLabel("Language").inputValue()).toBe("en");
  await button("Save").click();
  await countOf(button("Save")).toBe(0);
  await page.reload();
  await button("Settings").click();
  await typedIn(mode).toBe("auto");
});
