import { type AnyRecord, View } from "@yuuki/client";
import { expect, test } from "vitest";
import { growingRows, rowsOf } from "../../src/transcript/rows";

const CHANGES = [
  { id: "s", pos: 0, type: "session" },
  { id: "call", pos: 4, type: "tool", runId: "first" },
  { id: "other call", pos: 5, type: "tool", runId: "first" },
  { id: "queued", pos: 6, type: "run" },
  { id: "approval", pos: 7, type: "approval", runId: "first", toolId: "call" },
  { id: "answer", pos: 8, type: "message", runId: "first" },
  { id: "first", pos: 1, type: "run" },
  { id: "prompt", pos: 2, type: "message", runId: "first" },
  { id: "next prompt", pos: 9, type: "message", runId: "queued" },
  { id: "answer", pos: 8, type: "message", runId: "first", removed: "rewound" },
  { id: "notice", pos: 10, type: "notice" },
  { id: "next call", pos: 11, type: "tool", runId: "queued" },
];

test.each([
  [1, 0, false],
  [2, 0, false],
  [3, 5, false],
  [1, 0, true],
])("rows that grow %i changes at a time from pos %i are those of the whole (tools only: %s)", (step, from, tools) => {
  const view = new View();
  const rowsFor = growingRows(view, from, tools);
  for (const [seq, change] of CHANGES.entries()) {
    view.put({ ...change, seq, sessionId: "s" } as AnyRecord);
    if ((seq + 1) % step === 0) expect(rowsFor(view.ids("s"))).toEqual(rowsOf(view, view.ids("s"), from, tools));
  }
});
