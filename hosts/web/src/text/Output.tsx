import { useLayoutEffect, useRef } from "react";

// biome-ignore lint/suspicious/noControlCharactersInRegex: colour and cursor codes would be drawn as litter
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

/** A tool's output. While it is live it follows its own end, unless the reader has scrolled up in it. */
export function Output({ text, live }: { text: string; live?: boolean }) {
  const box = useRef<HTMLPreElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (text && live && following.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text, live]);
  if (!text) return null;
  return (
    <pre
      ref={box}
      className="output"
      onScroll={({ currentTarget: x }) => {
        following.current = x.scrollHeight - x.scrollTop - x.clientHeight < 24;
      }}
    >
      {text.replace(TERMINAL_CODES, "")}
    </pre>
  );
}
