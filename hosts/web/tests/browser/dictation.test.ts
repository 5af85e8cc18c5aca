import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, type Scratch } from "@yuuki/client/testing";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { countOf, inBrowser, inShell, textOf, typedIn } from "../support/fixtures";

function prepare({ home, root }: Scratch) {
  const helper = [join(CHECKOUT, ".venv/bin/python"), join(CHECKOUT, "tests/client/speech_helper.py"), root];
  appendFileSync(join(home, "config.toml"), `[speech]\nhelper = ${JSON.stringify(helper)}\n`);
}

const SPY = `window.pieces = [];
window.MediaRecorder = class extends MediaRecorder {
  constructor(stream) {
    super(stream);
    window.stream = stream;
    this.addEventListener("dataavailable", ({ data }) => pieces.push(data));
  }
}; undefined`;
const RECORDED = "new Blob(pieces).arrayBuffer().then((all) => [...new Uint8Array(all)])";

const microphoneOf = (page: Page) => expect.poll(() => page.evaluate("window.stream?.getTracks()[0].readyState"));

test("a browser's recording reaches the runtime byte for byte, and becomes a draft", async () => {
  const { page, home, composer, button, record } = await inBrowser({ prepare });
  await page.evaluate(SPY);
  await composer.fill("Typed");
  await button("Dictate").click();
  await expect.poll(() => page.evaluate("pieces.length")).toBeGreaterThan(2);
  await button("Finish dictating").click();
  await typedIn(composer).toBe("Typed\n\n你好 from the file");
  await microphoneOf(page).toBe("ended");
  expect([...readFileSync(join(home.root, "heard"))]).toEqual(await page.evaluate(RECORDED));
  await countOf(record("run")).toBe(0);
});

test("a cancel, an error and a lost connection each release the browser's microphone", async () => {
  const { page, home, composer, button } = await inBrowser({ prepare });
  await page.evaluate(SPY);
  writeFileSync(join(home.root, "script"), "fail");
  for (const [end, message] of [
    [() => composer.press("Escape")],
    [() => button("Finish dictating").click(), "The microphone is not permitted."],
    [() => home.yuuki("daemon", "stop")],
  ] as const) {
    await button("Dictate").click();
    await microphoneOf(page).toBe("live");
    await end();
    await microphoneOf(page).toBe("ended");
    if (message) await page.getByText(message).waitFor();
    await countOf(page.getByTestId("dictation")).toBe(0);
  }
  await typedIn(composer).toBe("");
});

test("over a bridge the runtime listens, and the transcript follows a draft into its session", async () => {
  const { page, model, composer, button, send, record } = await inShell({ prepare });
  await button("Dictate").click();
  await textOf(page.getByTestId("dictation")).toMatch(/Recording.*你好 <b>so far<\/b>/s);
  await page.reload();
  await button("Dictate").click();
  await textOf(page.getByTestId("dictation")).toContain("so far");
  model.says("Hello.");
  await send("Hi");
  await record("run", "completed").waitFor();
  await button("Finish dictating").click();
  await typedIn(composer).toBe("你好 from the microphone");
});

test("a transcript waits for the end of a composition", async () => {
  const { page, composer, button } = await inShell({ prepare });
  await button("Dictate").click();
  await textOf(page.getByTestId("dictation")).toContain("so far");
  const ime = await page.context().newCDPSession(page);
  await ime.send("Input.imeSetComposition", { text: "zhong", selectionStart: 5, selectionEnd: 5 });
  // A real click would take the focus, and so end the composition.
  await button("Finish dictating").dispatchEvent("click");
  await countOf(page.getByTestId("dictation")).toBe(0);
  expect(await composer.inputValue()).toBe("zhong");
  await ime.send("Input.insertText", { text: "中" });
  await typedIn(composer).toBe("中\n\n你好 from the microphone");
});

test("the settings check for an update, and show its notes as text", async () => {
  const { page, home, send, button } = await inShell({
    prepare({ home, root }) {
      const config = join(home, "config.toml");
      writeFileSync(config, `update_manifest = "${root}/manifest.json"\n${readFileSync(config, "utf8")}`);
    },
  });
  const result = page.getByTestId("update");
  async function offer(version: string, url: string) {
    writeFileSync(join(home.root, "manifest.json"), JSON.stringify({ version, url, notes: "<b>Quicker</b>" }));
    await button("Check for an update").click();
  }
  await send("/settings");
  await button("Check for an update").click();
  await textOf(page.locator("dialog .problem")).toContain("manifest.json");
  await offer("99.0.0", "https://example.invalid/yuuki");
  await textOf(result).toMatch(/99\.0\.0.*<b>Quicker<\/b>/s);
  expect(await result.getByRole("link").getAttribute("href")).toBe("https://example.invalid/yuuki");
  await offer("98.0.0", "javascript:void 0");
  await textOf(result).toContain("not valid");
  await countOf(result.getByRole("link")).toBe(0);
});
