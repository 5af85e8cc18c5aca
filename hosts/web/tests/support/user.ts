import type { Locator, Page } from "playwright-core";

export const fromEnd = (box: Locator) => box.evaluate((x) => x.scrollHeight - x.scrollTop - x.clientHeight);

/** The page, in the words of someone who uses it. */
export function userOf(page: Page) {
  const composer = page.getByTestId("composer");
  return {
    page,
    composer,
    transcript: page.getByTestId("transcript"),
    record: (type: string, status?: string) =>
      page.locator(`[data-type=${type}]${status ? `[data-status=${status}]` : ""}`),
    button: (name: string | RegExp) => page.getByRole("button", { name, exact: true }),
    async send(text: string, key = "Enter") {
      await composer.fill(text);
      await composer.press(key);
    },
  };
}
