import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { child } from "@yuuki/client/node";
import { app, BrowserWindow, dialog } from "electron";
import { serve } from "./bridge.js";
import { confine } from "./page.js";

const CHECKOUT = resolve(__dirname, "../../..");
const PAGE = join(CHECKOUT, "yuuki_runtime/web/index.html");
const OWN_YUUKI = join(CHECKOUT, ".venv/bin/yuuki");

/** What follows `--`, so that Chromium leaves its options alone. */
function runtimeCommand(): string[] {
  const given = process.argv.includes("--") ? process.argv.slice(process.argv.indexOf("--") + 1) : [];
  return given.length ? given : [existsSync(OWN_YUUKI) ? OWN_YUUKI : "yuuki", "serve"];
}

function show(): void {
  const window = new BrowserWindow({
    ...{ title: "Yuuki", width: 1180, height: 800, minWidth: 420, minHeight: 360, autoHideMenuBar: true },
    webPreferences: {
      preload: join(__dirname, "preload.cjs"),
      contextIsolation: true,
      sandbox: true,
      nodeIntegration: false,
      // It would download dictionaries.
      spellcheck: false,
    },
  });
  const address = pathToFileURL(PAGE).href;
  const [command, ...args] = runtimeCommand();
  // `npm start` leaves the folder that it was run in.
  const stop = serve(window.webContents, address, child(command, args, { cwd: process.env.INIT_CWD }));
  confine(window.webContents, address);

  app.on("second-instance", () => window.show());
  app.on("window-all-closed", () => app.quit());
  app.once("will-quit", (event) => {
    event.preventDefault();
    // Electron ignores a quit while it is still handling this one.
    void stop().then(() => setImmediate(() => app.quit()));
  });
  window.loadURL(`${address}#bridge`).catch(console.error);
}

const home = process.env.YUUKI_HOME?.replace(/^~(?=\/|$)/, homedir());
// By its name alone, a Mac would take Yuuki's own data folder.
app.setPath("userData", home ? resolve(home, "electron") : join(app.getPath("appData"), "yuuki-electron"));

if (!existsSync(PAGE)) {
  dialog.showErrorBox("Yuuki", `There is no page at ${PAGE}. Build it with \`npm run build\` in hosts/web.`);
  app.exit(2);
} else if (app.requestSingleInstanceLock()) {
  void app.whenReady().then(show);
} else {
  // A second process could not store drafts.
  app.quit();
}
