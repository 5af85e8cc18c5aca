// Stands in for a runtime on stdio. `recite` writes a file in small pieces and exits; recite.ts is the other side.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const write = (data) => new Promise((resolve) => process.stdout.write(data, resolve));
const say = (line) => write(`${JSON.stringify(line)}\n`);
const insideCharacter = (byte) => byte >> 6 === 0b10;

for await (const line of createInterface({ input: process.stdin })) {
  const { op, id, after = 0, path } = JSON.parse(line);
  await say({ type: "reply", id, result: op === "session.open" ? { seq: after, before: 1, live: true } : {} });
  if (after) await say({ type: "reopened", after });
  if (op === "recite") {
    const bytes = readFileSync(path);
    for (let start = 0, end = 1; end <= bytes.length; end++) {
      if (end - start < 211 && end < bytes.length && !insideCharacter(bytes[end])) continue;
      await write(bytes.subarray(start, end));
      start = end;
      // Or the pipe would join the pieces again.
      await sleep(1);
    }
    await write('{"type":"message","id":"s1-99","sessionId":"s1","seq":99,"pos":99}');
  }
  if (op === "recite" || op === "shutdown") process.exit();
}
