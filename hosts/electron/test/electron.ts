// Runs the built main process and preload under Node, with a stand-in for the `electron` module.
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import type { Bridge } from "@yuuki/client";
import type { Scratch } from "@yuuki/client/testing";
import { vi } from "vitest";

const DIST = fileURLToPath(new URL("../dist", import.meta.url));
const nodeRequire = createRequire(import.meta.url);

function run(file: string, globals: Record<string, unknown>): void {
  new Function(...Object.keys(globals), readFileSync(file, "utf8"))(...Object.values(globals));
}

/** As IPC does: later, and a copy. */
const post = (to: EventEmitter, channel: string, event: object, values: unknown[]) =>
  void setImmediate(() => to.emit(channel, event, ...structuredClone(values)));

export async function launch(home: Scratch, command: readonly string[]) {
  const ipcMain = new EventEmitter();
  const shell = { openExternal: vi.fn(async (_: string) => {}) };
  let renderer = new EventEmitter();
  let destroyed = false;
  let options: any;

  const contents = Object.assign(new EventEmitter(), {
    mainFrame: { url: "" },
    session: { setPermissionRequestHandler: vi.fn(), setPermissionCheckHandler: vi.fn() },
    setWindowOpenHandler: vi.fn(),
    isDestroyed: () => destroyed,
    send(channel: string, ...values: unknown[]) {
      if (destroyed) throw new Error("Object has been destroyed");
      post(renderer, channel, {}, values);
    },
  });
  const app = Object.assign(new EventEmitter(), {
    getPath: () => home.root,
    setPath: vi.fn(),
    requestSingleInstanceLock: () => true,
    whenReady: async () => {},
    quit() {
      const preventDefault = vi.fn();
      app.emit("will-quit", { preventDefault });
      if (!preventDefault.mock.calls.length) app.emit("quit");
    },
  });
  class BrowserWindow {
    webContents = contents;
    constructor(given: object) {
      options = given;
    }
    async loadURL(url: string) {
      contents.mainFrame = { url };
      contents.emit("did-finish-load");
    }
  }

  const env = { ...home.env, INIT_CWD: home.workspace };
  const modules: Record<string, object> = {
    electron: { app, BrowserWindow, ipcMain, shell },
    // The page itself is never loaded here, so it need not be built.
    "node:fs": { existsSync: () => true },
    // A child would inherit the variables of whoever runs the tests.
    "node:child_process": {
      spawn: (file: string, args: string[], given: object) =>
        nodeRequire("node:child_process").spawn(file, args, { env, ...given }),
    },
  };
  const loaded = once(contents, "did-finish-load");
  run(`${DIST}/main.cjs`, {
    require: (name: string) => modules[name] ?? nodeRequire(name),
    process: { argv: ["electron", ".", "--", ...command], env },
    __dirname: DIST,
  });
  await loaded;

  return {
    ...{ app, contents, ipcMain, shell, options },
    /** A new document in the window. Returns what the preload exposes to it. */
    load(url = contents.mainFrame.url): { yuuki: Bridge } {
      contents.mainFrame = { url };
      const sender = { sender: contents, senderFrame: contents.mainFrame };
      renderer = Object.assign(new EventEmitter(), {
        send: (channel: string, ...values: unknown[]) => post(ipcMain, channel, sender, values),
      });
      const world: any = {};
      const contextBridge = { exposeInMainWorld: (name: string, api: object) => Object.assign(world, { [name]: api }) };
      // A sandboxed preload has none of Node's modules.
      const require = (name: string) => (name === "electron" ? { contextBridge, ipcRenderer: renderer } : undefined);
      run(options.webPreferences.preload, { require });
      return world;
    },
    async close() {
      const quit = once(app, "quit");
      destroyed = true;
      app.emit("window-all-closed");
      await quit;
    },
  };
}
