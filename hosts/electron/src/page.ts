import { shell, type WebContents } from "electron";

const PERMITTED = new Set(["clipboard-sanitized-write", "notifications"]);

export const isAt = (url: string, address: string): boolean => url.split("#")[0] === address;

/** Keeps the window on the UI. Web links go to the browser. */
export function confine(contents: WebContents, address: string): void {
  const openOutside = (url: string) => {
    if (/^https?:\/\//.test(url)) shell.openExternal(url).catch(console.error);
  };
  contents.on("will-frame-navigate", (event) => {
    if (event.isMainFrame && isAt(event.url, address)) return;
    event.preventDefault();
    if (event.isMainFrame) openOutside(event.url);
  });
  contents.setWindowOpenHandler(({ url }) => {
    openOutside(url);
    return { action: "deny" };
  });
  contents.session.setPermissionRequestHandler((_, permission, answer) => answer(PERMITTED.has(permission)));
  contents.session.setPermissionCheckHandler((_, permission) => PERMITTED.has(permission));
}
