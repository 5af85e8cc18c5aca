/** Local storage, which a private window or a web view may refuse. The page then only forgets sooner. */

const PREFIX = "yuuki.";

function unlessRefused<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

export const recall = (name: string) => unlessRefused(() => localStorage.getItem(PREFIX + name)) ?? undefined;

export const recallJson = <T>(name: string) => unlessRefused<T>(() => JSON.parse(recall(name) ?? ""));

export function remember(name: string, value: string | undefined): void {
  unlessRefused(() => (value ? localStorage.setItem(PREFIX + name, value) : localStorage.removeItem(PREFIX + name)));
}

export function namesStartingWith(start: string): string[] {
  const keys = unlessRefused(() => Object.keys(localStorage)) ?? [];
  return keys.filter((key) => key.startsWith(PREFIX + start)).map((key) => key.slice(PREFIX.length));
}
