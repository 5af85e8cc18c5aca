/** Local storage, which a private window or a web view may refuse. The page then only forgets sooner. */

export function recall(name: string): string | undefined {
  try {
    return localStorage.getItem(`yuuki.${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(name: string, value: string | undefined): void {
  try {
    if (value) localStorage.setItem(`yuuki.${name}`, value);
    else localStorage.removeItem(`yuuki.${name}`);
  } catch {}
}
