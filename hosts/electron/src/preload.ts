import type { Bridge } from "@yuuki/client";
import { contextBridge, ipcRenderer } from "electron";
import { CONNECT, END, LINES, SEND } from "./channels.js";

let current: { link: string; onLines(lines: string[]): void; onEnd(cause: string): void } | undefined;

// The page is never given the event, which leads to all of `ipcRenderer`.
ipcRenderer.on(LINES, (_, link, lines) => current && link === current.link && current.onLines(lines));
ipcRenderer.on(END, (_, link, cause) => current && link === current.link && current.onEnd(cause));

contextBridge.exposeInMainWorld("yuuki", {
  async connect(onLines, onEnd) {
    current = { link: String(Math.random()), onLines, onEnd };
    ipcRenderer.send(CONNECT, current.link);
  },
  send: (line) => ipcRenderer.send(SEND, line),
} satisfies Bridge);
