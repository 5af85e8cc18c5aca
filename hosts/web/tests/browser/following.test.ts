import { steps } from "@yuuki/client/testing";
import type { Locator } from "playwright-core";
import { expect, test } from "vitest";
import { countOf, inBrowser } from "../support/fixtures";
import { fromEnd } from "../support/user";

const LONG_ANSWER = `${"A line.\n\n".repeat(60)}The end.`;

/** Scroll events and resizes are delivered with a frame, and what they change is drawn in the next. */
async function drawn(box: Locator) {
  for (const _ of [1, 2, 3]) await box.evaluate(() => new Promise(requestAnimationFrame));
}

async function afterLongAnswer() {
  const user = await inBrowser();
  user.model.says(LONG_ANSWER);
  await user.send("Go on at length");
  await user.record("run", "completed").waitFor();
  await drawn(user.transcript);
  return user;
}

test.each([
  { width: 1280, height: 800 },
  { width: 360, height: 640 },
])("the transcript keeps following while approvals come and go, $width wide", async (viewport) => {
  const { page, model, send, button, transcript } = await inBrowser({ viewport });
  for (const round of [1, 2]) {
    const paths = ["a", "b", "c"].map((name) => `${name}${round}.txt`);
    model.responds(...paths.map((path) => steps.call("write_file", { path, content: "a\nb\nc\nd\n" })));
    model.says(`Round ${round} is written.`);
    await send("Write three files");
    for (const hasText of paths) {
      await page.getByTestId("approval").filter({ hasText }).getByTestId("allow-once").click();
    }
    await transcript.getByText(`Round ${round} is written.`).waitFor();
    await countOf(page.getByTestId("stop")).toBe(0);
    await expect.poll(() => fromEnd(transcript)).toBeLessThan(2);
    expect(await button("Jump to latest").count()).toBe(0);
  }
});

test.each([".dock", ".row:last-child"])(
  "it keeps following if a card goes and %s grows in one frame",
  async (grows) => {
    const { page, transcript, button } = await afterLongAnswer();
    await page.locator(".dock").evaluate((dock) => dock.style.setProperty("padding-top", "200px"));
    await drawn(transcript);
    await transcript.evaluate((box, selector) => {
      const dock = document.querySelector(".dock") as HTMLElement;
      const grown = document.querySelector(selector) as HTMLElement;
      dock.style.paddingTop = "";
      // Measuring makes the browser pull the taller box back from beyond its end.
      void box.scrollTop;
      grown.style.paddingTop = "100px";
      void box.scrollTop;
      // Whether the page hears of the move before it hears of the new sizes is otherwise left to chance.
      box.dispatchEvent(new Event("scroll"));
    }, grows);
    await drawn(transcript);
    expect(await button("Jump to latest").count()).toBe(0);
    expect(await fromEnd(transcript)).toBeLessThan(2);
  },
);

test.each(["an undo", "a taller window"])(
  "the way to the latest goes when %s brings the end in sight",
  async (cause) => {
    const { page, transcript, button, send } = await afterLongAnswer();
    if (cause === "an undo") await send("/undo");
    await drawn(transcript);
    // As the scroll bar or the browser's search would, with no wheel or key.
    await transcript.evaluate((box) => box.scrollTo(0, 0));
    await page.locator(".jump").waitFor();
    if (cause === "an undo") await page.getByRole("dialog").getByRole("button", { name: "Undo" }).click();
    else await page.setViewportSize({ width: 1200, height: 4000 });
    await expect.poll(() => fromEnd(transcript)).toBeLessThan(2);
    await countOf(page.getByRole("dialog")).toBe(0);
    await drawn(transcript);
    expect(await button("Jump to latest").count()).toBe(0);
  },
);
