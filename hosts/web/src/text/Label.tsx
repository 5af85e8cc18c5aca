/** One of our own labels, in which backticks mark code. */
export function Label({ text }: { text: string }) {
  return text.split("`").map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}
