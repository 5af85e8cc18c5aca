import { messageOf } from "../errors.js";
import type { Transport } from "./transport.js";

/** What a desktop shell gives its page as `window.yuuki`. The runtime is the shell's, and outlives the page. */
export interface Bridge {
  /** Starts the runtime if none is running, and takes the place of any earlier listener. */
  connect(onLines: (lines: string[]) => void, onEnd: (cause: string) => void): Promise<void>;
  send(line: string): void;
}

export function bridge(shell: Bridge): Transport {
  return (sink) => {
    let open = true;
    const connected = shell
      .connect((lines) => lines.forEach(sink.line), sink.end)
      .catch((error) => sink.end(messageOf(error)));
    return {
      send: (line) => void connected.then(() => open && shell.send(line)),
      close: async () => {
        open = false;
      },
    };
  };
}
