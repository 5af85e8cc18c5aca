import { type SpawnOptions, spawn } from "node:child_process";
import { messageOf } from "../errors.js";
import { lineSplitter } from "../lines.js";
import type { Transport } from "./transport.js";

const LAST_WORDS_CHARACTERS = 2000;
const LAST_WORDS_MS = 1000;
// Longer than a runtime takes to end its runs and commands.
const STOP_MS = 6000;

/** Through any command that speaks the protocol on stdio. */
export function child(
  command = "yuuki",
  args: readonly string[] = ["serve"],
  options: Pick<SpawnOptions, "cwd" | "env" | "detached"> = {},
): Transport {
  return (sink) => {
    const runtime = spawn(command, args, { ...options, stdio: "pipe" });
    const split = lineSplitter();
    let fault: string | undefined;
    let lastWords = "";

    runtime.on("error", (error) => {
      fault ??= `The runtime cannot be started: ${error.message}.`;
    });
    // A broken pipe means that it has gone, which its exit explains better.
    runtime.stdin.on("error", () => {});
    runtime.stderr.setEncoding("utf8").on("data", (text: string) => {
      lastWords = (lastWords + text).slice(-LAST_WORDS_CHARACTERS);
    });
    runtime.stdout.on("data", (bytes: Buffer) => {
      try {
        split(bytes).forEach(sink.line);
      } catch (error) {
        runtime.stdout.destroy();
        sink.end(messageOf(error));
      }
    });
    // A process that it started may have inherited the pipes.
    runtime.on("exit", () => {
      setTimeout(() => [runtime.stdout, runtime.stderr].map((pipe) => pipe.destroy()), LAST_WORDS_MS).unref();
    });
    const gone = new Promise<void>((resolve) => {
      runtime.on("close", (status, signal) => {
        const ending = signal ? `${signal} killed the runtime.` : `The runtime exited with status ${status}.`;
        sink.end(`${fault ?? ending} ${lastWords}`.trim());
        resolve();
      });
    });

    return {
      send: (line) => void runtime.stdin.write(`${line}\n`),
      async close() {
        runtime.stdin.end('{"op":"shutdown"}\n');
        const timers = (["SIGTERM", "SIGKILL"] as const).map((signal, turn) =>
          setTimeout(() => runtime.kill(signal), (turn + 1) * STOP_MS),
        );
        await gone;
        timers.forEach(clearTimeout);
      },
    };
  };
}
