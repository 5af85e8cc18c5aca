import { expect, test, vi } from "vitest";

vi.stubGlobal("navigator", { languages: ["en"] });
const { usageLine } = await import("../../src/labels/format");

test("a cost that leaves out requests is marked", () => {
  expect(usageLine({ cost: 0.5, unreported: 0, unpriced: 0 })).toBe("$0.50");
  expect(usageLine({ cost: 0.5, unreported: 0, unpriced: 2 })).toBe("$0.50+ · price not known for 2 requests");
  // As an older runtime stored it.
  expect(usageLine({ cost: 0.5, unreported: 1 })).toBe("$0.50+ · usage not reported for 1 request");
});
