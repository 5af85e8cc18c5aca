import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { lineSplitter } from "../src/index.js";
import { Mirror } from "../src/mirror.js";
import { child } from "../src/node.js";
import { conformanceCases, RECITER, recite } from "./support/index.js";

function fed(path: string, size: number) {
  const [bytes, split, mirror, others] = [readFileSync(path), lineSplitter(), new Mirror(), [] as string[]];
  mirror.otherListeners.add(({ type }) => others.push(type));
  mirror.startOver("s1");
  for (let start = 0; start < bytes.length; start += size) {
    for (const line of split(bytes.subarray(start, start + size))) mirror.receive(JSON.parse(line));
  }
  return { view: { cursor: mirror.open.get("s1")?.cursor, records: mirror.view.records("s1") }, others };
}

describe.each(conformanceCases())("$name", ({ path, expected }) => {
  test.each([1, 2, 7, 1e9])("in pieces of %d bytes", (size) => {
    expect(fed(path, size).view).toEqual(expected);
  });

  test("through a child process", async () => {
    expect(await recite(child(RECITER[0], [RECITER[1]]), path)).toEqual(expected);
  });
});

test("lines of new types reach a listener", () => {
  const future = conformanceCases().find(({ name }) => name === "future-types");
  expect(fed(future?.path ?? "", 1e9).others).toEqual(expect.arrayContaining(["heartbeat", "hint"]));
});
