import type { ComponentProps } from "react";

/** A label or a sentence of the runtime, in which backticks mark code. */
export function Label({ text }: { text: string }) {
  const parts = text.split(/`([^`\s](?:[^`\n]*[^`\s])?)`/);
  // A quoted command may have backticks of its own, and then none may be lost.
  if (parts.some((part) => part.includes("`"))) return text;
  return parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

/** The same as a paragraph, which is left out if there is nothing to say. */
export function Sentence({ text, ...rest }: { text?: string | null | false } & ComponentProps<"p">) {
  if (!text) return null;
  return (
    <p {...rest}>
      <Label text={text} />
    </p>
  );
}
