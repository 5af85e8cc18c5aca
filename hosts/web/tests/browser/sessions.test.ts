import { steps } from "@yuuki/client/testing";
import type { Locator } from "playwright-core";
import { expect, test } from "vitest";
import { countOf, inShell, textOf, typedIn } from "../support/fixtures";
import { fromEnd } from "../support/user";

const recordCount = async (box: Locator) => Number(await box.getAttribute("data-records"));

/** The first message that starts in sight, and where. */
const reading = (box: Locator) =>
  box.evaluate((x) => {
    const first = [...x.querySelectorAll<HTMLElement>("[data-type=message]")].find(
      (row) => row.getBoundingClientRect().top > 60,
    );
    return { id: first?.dataset.id, top: Math.round(first?.getBoundingClientRect().top ?? 0) };
  });

async function grownBy(box: Locator, records: number) {
  const start = await recordCount(box);
  await expect.poll(() => recordCount(box)).toBeGreaterThan(start + records);
}

test("sessions keep their drafts and their runs while another is shown, and can be searched", async () => {
  const { page, model, composer, send, record, button } = await inShell();
  const gate = model.holds(["Peeling"], [steps.call("write_file", { path: "a", content: "a" })]);
  model.says("香蕉很甜。");
  await send("Apples");
  await record("message", "streaming").waitFor();
  await composer.fill("about apples");
  await page.keyboard.press("ControlOrMeta+Shift+O");
  await typedIn(composer).toBe("");
  await send("Bananas");
  await record("run", "completed").waitFor();
  await composer.fill("about bananas");
  gate.release();
  await button(/^Apples.*Needs you/).click();
  await page.getByTestId("approval").waitFor();
  await typedIn(composer).toBe("about apples");

  await page.keyboard.press("ControlOrMeta+K");
  await page.keyboard.type("很甜");
  await countOf(button(/^Apples/)).toBe(0);
  await button(/^Bananas.*很甜/).click();
  await typedIn(composer).toBe("about bananas");
});

test("a session can be renamed, forked and deleted", async () => {
  const { page, model, send, record, button } = await inShell();
  model.says("Hi.");
  await send("Hello");
  await record("run", "completed").waitFor();
  await button("Session details").click();
  await page.getByLabel("Title").fill("Greeting");
  await button("Save").click();
  await textOf(page.getByRole("heading", { level: 1 })).toBe("Greeting");
  await button("Session details").click();
  await button("Fork").click();
  await countOf(button(/^Greeting/)).toBe(2);
  await textOf(record("message").last()).toBe("Hi.");
  await button("Session details").click();
  await button("Delete Greeting").click();
  await button("Delete").click();
  await countOf(button(/^Greeting/)).toBe(1);
  await page.getByText("What shall we work on?").waitFor();
});

test("a reader who scrolled up stays there, also across a switch, and can jump to the latest", async () => {
  const { page, transcript, button } = await inShell({ args: ["serve", "--load", "1000"] });
  const session = page.locator(".session");
  await session.click();
  await grownBy(transcript, 230);
  await expect.poll(() => fromEnd(transcript)).toBeLessThan(2);
  expect(await page.locator("[data-type]").count()).toBeLessThan(60);

  await transcript.hover();
  await page.mouse.wheel(0, -900);
  await button("Jump to latest").waitFor();
  await grownBy(transcript, 10);
  const before = await reading(transcript);
  await grownBy(transcript, 20);
  expect(await reading(transcript)).toEqual(before);
  await button("New session").click();
  await session.click();
  await grownBy(transcript, 5);
  expect(await reading(transcript)).toEqual(before);

  await button("Jump to latest").click();
  await grownBy(transcript, 10);
  await expect.poll(() => fromEnd(transcript)).toBeLessThan(2);
  await countOf(button("Jump to latest")).toBe(0);
});

test("older pages load on scrolling up, without moving what is being read", async () => {
  const { page, runtime, transcript } = await inShell({ args: ["serve", "--load", "1000"] });
  await page.locator(".session").click();
  await page.getByTestId("stop").click();
  await countOf(page.getByTestId("stop")).toBe(0);
  const loaded = await recordCount(transcript);

  runtime.signal("SIGSTOP");
  let before: unknown;
  try {
    await transcript.press("Home");
    await expect.poll(() => transcript.evaluate((x) => x.scrollTop)).toBe(0);
    await page.getByText("Loading…").waitFor();
    before = await reading(transcript);
  } finally {
    runtime.signal("SIGCONT");
  }
  await expect.poll(() => recordCount(transcript)).toBe(loaded + 200);
  await expect.poll(() => reading(transcript)).toEqual(before);
});

test("a sub-agent asks in its parent's session, and its own can be visited", async () => {
  const { page, model, send, record, button } = await inShell();
  model.calls("delegate", { tasks: [{ prompt: "Write a file", title: "Writer" }] });
  model.calls("write_file", { path: "a", content: "a" }).says("Child done.").says("Parent done.");
  await send("Delegate");
  await textOf(page.getByTestId("approval")).toContain("From a sub-agent");
  await page.getByTestId("allow-once").click();
  await record("run", "completed").waitFor();
  await button(/^Writer/).click();
  await textOf(record("message").last()).toBe("Child done.");
  await button("Back to the main session").click();
  await textOf(record("message").last()).toBe("Parent done.");
});
