import { YuukiError } from "./errors.js";

// The protocol's 1 MiB, and room for an event stream's prefix.
const LONGEST_LINE = 2 ** 20 + 64;

/** Returns a function from the next bytes to the lines that they complete. Only LF ends a line. */
export function lineSplitter(): (bytes: Uint8Array) => string[] {
  const decoder = new TextDecoder();
  let partial = "";
  return (bytes) => {
    if (partial.length > LONGEST_LINE) throw new YuukiError("disconnected", "The runtime sent a line of over 1 MiB.");
    const lines = decoder.decode(bytes, { stream: true }).split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    return lines;
  };
}
