import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "./scratch.js";

export interface Case {
  name: string;
  path: string;
  expected: { cursor: number; records: unknown[] };
}

export function conformanceCases(): Case[] {
  const folder = join(CHECKOUT, "protocol/conformance/cases");
  return readdirSync(folder)
    .filter((file) => file.endsWith(".jsonl"))
    .map((file) => file.slice(0, -".jsonl".length))
    .map((name) => ({
      name,
      path: join(folder, `${name}.jsonl`),
      expected: JSON.parse(readFileSync(join(folder, `${name}.view.json`), "utf8")),
    }));
}

/** The command to give to a shell or `child`, for `recite`. */
export const RECITER = [process.execPath, join(CHECKOUT, "hosts/typescript/test/support/reciter.js")] as const;
