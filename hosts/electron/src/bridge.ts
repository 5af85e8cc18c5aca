import type { Link, Transport } from "@yuuki/client";
import { type IpcMainEvent, ipcMain, type WebContents } from "electron";
import { CONNECT, END, LINES, SEND } from "./channels.js";
import { isAt } from "./page.js";

/** Carries lines between the page and a runtime that outlives it. Returns what stops the runtime. */
export function serve(contents: WebContents, address: string, start: Transport): () => Promise<void> {
  let runtime: Link | undefined;
  let link = "";
  let stopping = false;
  const batch: string[] = [];

  const showsPage = () => !stopping && !contents.isDestroyed() && isAt(contents.mainFrame.url, address);
  const tell = (channel: string, value: unknown) => showsPage() && contents.send(channel, link, value);
  const flush = () => batch.length && tell(LINES, batch.splice(0));

  function fromPage(channel: string, handle: (text: string) => void): void {
    ipcMain.on(channel, (event: IpcMainEvent, text: unknown) => {
      const trusted = showsPage() && event.sender === contents && event.senderFrame === contents.mainFrame;
      if (trusted && typeof text === "string") handle(text);
    });
  }

  fromPage(SEND, (line) => runtime?.send(line));
  fromPage(CONNECT, (newLink) => {
    link = newLink;
    if (runtime) return;
    const started = start({
      line(text) {
        if (batch.push(text) === 1) queueMicrotask(flush);
      },
      end(cause) {
        if (runtime !== started) return;
        runtime = undefined;
        void started.close();
        flush();
        tell(END, cause);
      },
    });
    runtime = started;
  });

  return async () => {
    stopping = true;
    await runtime?.close();
  };
}
