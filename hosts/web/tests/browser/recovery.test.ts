import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { countOf, inBrowser, inShell, textOf } from "../support/fixtures";

test("over a bridge a killed runtime is restarted, and the call that it cut off is settled", async () => {
  const { page, model, runtime, send, record, button } = await inShell({ mode: "full" });
  model.calls("shell", { command: "printf 'be%s' gun; sleep 20" }).says("Understood.");
  await send("Go");
  await textOf(record("tool", "running")).toContain("begun");
  // The banner may be gone again before anyone looks.
  await page.evaluate(`new MutationObserver(() => {
    window.banner ??= document.querySelector("[data-testid=connection]")?.textContent;
  }).observe(document.body, { childList: true, subtree: true })`);
  await runtime.kill();
  await page.getByText("It is running again").waitFor();
  expect(await page.evaluate("window.banner")).toMatch(/Restarting it….*SIGKILL/s);
  await textOf(record("run", "interrupted")).toContain("Interrupted");
  await textOf(record("tool", "unknown")).toContain("Outcome unknown");
  await button("It happened").click();
  await page.getByRole("button", { name: "It happened", pressed: true }).waitFor();
  await send("Go on");
  await record("run", "completed").waitFor();
});

test("a replay is shown with no complaint about the commands that it lacks", async () => {
  const { page } = await inShell({ args: ["serve", "--load", "20"] });
  await page.locator(".sidebar .session").first().click();
  await page.locator("[data-type=message]").first().waitFor();
  expect(await page.getByRole("alert").allInnerTexts()).toEqual([]);
});

test("a reload over a bridge ends no run", async () => {
  const { page, model, send, record } = await inShell();
  const gate = model.holds(["One"], [" two"]);
  await send("Count");
  await textOf(record("message", "streaming")).toBe("One");
  await page.reload();
  await textOf(record("message", "streaming")).toBe("One");
  gate.release();
  await record("run", "completed").waitFor();
  expect(await record("message").allInnerTexts()).toEqual(["Count", "One two"]);
});

test("a browser says that the daemon is gone, keeps the prompt, and catches up when it is back", async () => {
  const { page, model, home, link, send, record } = await inBrowser();
  model.holds(["Working"]);
  model.says("Back.");
  await send("Go");
  await record("message", "streaming").waitFor();
  process.kill(JSON.parse(await home.yuuki("daemon", "status", "--json")).pid, "SIGKILL");
  await textOf(page.getByTestId("connection")).toContain("cannot be reached");
  await send("Still there?");
  await textOf(page.getByTestId("unsent")).toContain("Still there?");
  await home.yuuki("daemon", "start", "--http", new URL(link).port);
  await record("run", "interrupted").waitFor();
  await countOf(page.getByTestId("connection")).toBe(0);
  await record("run", "completed").waitFor();
  expect(await record("message").last().innerText()).toBe("Back.");
});

test("it says Stopping… until the runtime confirms", async () => {
  const { page, model, runtime, send, record } = await inShell();
  model.holds(["Working"]);
  await send("Go");
  await record("message", "streaming").waitFor();
  runtime.signal("SIGSTOP");
  try {
    await page.getByTestId("stop").click();
    await textOf(record("run", "running")).toContain("Stopping…");
  } finally {
    runtime.signal("SIGCONT");
  }
  await textOf(record("run", "cancelled")).toContain("Stopped");
});

test("a prompt that a stopping daemon hands back returns whole, quietly, and leaves no row once it is resent", async () => {
  const { page, model, home, link, composer, send, record } = await inBrowser();
  model.holds(["Working"]);
  model.says("Read.");
  await send("Go");
  await record("message", "streaming").waitFor();
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "req.txt", mimeType: "text/plain", buffer: Buffer.from("words") });
  await page.getByText("req.txt").waitFor();
  await send("Later", "Alt+Enter");
  await record("run", "queued").waitFor();
  await home.yuuki("daemon", "stop");
  await page.getByTestId("connection").waitFor();
  await home.yuuki("web", "--no-open", "--port", new URL(link).port);
  await expect.poll(() => composer.inputValue()).toBe("Later");
  await textOf(page.locator(".dock")).toContain("req.txt");
  expect(await page.locator(".toast").count()).toBe(0);
  await countOf(page.getByText("Not sent")).toBe(1);
  await composer.press("Enter");
  await record("run", "completed").waitFor();
  await countOf(page.getByText("Not sent")).toBe(0);
});

test("an open tab has the variables of the `yuuki web` that brings the daemon back", async () => {
  const { page, model, home, link, send, record } = await inBrowser({
    prepare({ home, env }) {
      const file = join(home, "config.toml");
      writeFileSync(file, `${readFileSync(file, "utf8")}api_key_env = "MOCK_KEY"\n`);
      Object.assign(env, { MOCK_KEY: "made-up-key-for-a-test" });
    },
  });
  model.says("Back.");
  await home.yuuki("daemon", "stop");
  await send("Still there?");
  await send("/undo");
  const [toast, banner] = [
    await page.locator(".toast").boundingBox(),
    await page.getByTestId("connection").boundingBox(),
  ];
  expect(toast?.y).toBeGreaterThanOrEqual((banner?.y ?? Infinity) + (banner?.height ?? 0));
  await home.yuuki("web", "--no-open", "--port", new URL(link).port);
  await record("run", "completed").waitFor();
});

test("/clear begins a new session, and /resume goes to the search for an earlier one", async () => {
  const { page, model, send, record } = await inShell();
  model.says("Hello.");
  await send("Greetings");
  await record("run", "completed").waitFor();
  await send("/clear");
  await countOf(record("message")).toBe(0);
  await send("/resume");
  await page.locator("input[type=search]:focus").fill("Greetings");
  await page.keyboard.press("Enter");
  await countOf(record("message")).toBe(2);
});
