import { expect, test, vi } from "vitest";
import { message, viewOf } from "./messages.js";

test("a delta makes a new record, and tells only that record's listeners", () => {
  const view = viewOf(3);
  const [ids, before, own, other] = [view.ids("s"), view.get("m2"), vi.fn(), vi.fn()];
  view.subscribeRecord("m2", own);
  view.subscribeRecord("m1", other);
  view.subscribeSession("s", other);
  view.subscribeSessions(other);
  view.append({ type: "delta", id: "m2", sessionId: "s", field: "reasoning", text: "想" });
  expect(view.get("m2")).toMatchObject({ reasoning: "想" });
  expect(before).not.toHaveProperty("reasoning");
  expect(view.ids("s")).toBe(ids);
  expect([own.mock.calls.length, other.mock.calls.length]).toEqual([1, 0]);
});

test("a repeated or older record is no news", () => {
  const view = viewOf(3);
  const before = view.get("m3");
  expect([view.put(message(3)), view.put(message(3, { seq: 2, text: "old" }))]).toEqual([false, false]);
  expect(view.get("m3")).toBe(before);
});

test("ids that were handed out never change", () => {
  const view = viewOf(3);
  const ids = view.ids("s");
  view.put(message(2, { seq: 4, removed: "retried" }));
  view.put(message(5));
  expect([ids, view.ids("s")]).toEqual([
    ["m1", "m2", "m3"],
    ["m1", "m3", "m5"],
  ]);
});

test("adding a record to 10,000 looks at few others", () => {
  const view = viewOf(10_000);
  const looks = vi.spyOn(view, "get");
  view.put(message(10_001));
  expect(view.ids("s")).toHaveLength(10_001);
  expect(looks.mock.calls.length).toBeLessThan(20);
});
