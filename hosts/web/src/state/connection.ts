/** The page's one client: over a desktop shell's bridge, or over HTTP once the browser is paired. */
import {
  type Bridge,
  bridge,
  Client,
  codeOf,
  type Fields,
  type Op,
  pairDevice,
  type Status,
  webSocket,
} from "@yuuki/client";
import { create } from "zustand";
import { browserLanguage as language, t } from "../labels";
import { overBridge } from "./address";
import { deviceName } from "./device";
import { recall, remember } from "./storage";
import { complain, inform, messageOf } from "./toasts";

const BROWSER_RETRY_MS = 2000;

/** Set before anything that needs it is drawn. */
export let client: Client;

interface Connection {
  status: Status;
  /** How many links have worked. What was asked of one runtime is asked again of the next. */
  links: number;
  /** Set while the browser has to pair, with the reason if there is one. */
  unpaired?: { why?: string };
}

export const useConnection = create<Connection>(() => ({ status: { state: "connecting" }, links: 0 }));

export const useConnected = () => useConnection(({ status }) => status.state === "connected");

export const can = (op: Op) => client.runtime?.capabilities.includes(op) ?? false;
export const isAdmin = () => can("settings.save");

/** Sends a command whose effect shows in the records. A refusal is shown to the user. */
export function tell<O extends Op>(op: O, fields: Fields<O>): void {
  client.request(op, ...([fields] as never)).catch(complain);
}

let onClient: (client: Client) => void;

/** `whenMade` is called once there is a client, which may be after pairing. */
export async function connect(whenMade: typeof onClient): Promise<void> {
  onClient = whenMade;
  if (overBridge) {
    if (!window.yuuki) await new Promise((ready) => addEventListener("yuuki-ready", ready, { once: true }));
    return adopt(new Client(bridge(window.yuuki as Bridge), { language }));
  }
  // A link that is opened in a tab which already shows the page changes only the hash.
  addEventListener("hashchange", () => location.hash.startsWith("#pair=") && location.reload());
  const code = new URLSearchParams(location.hash.slice(1)).get("pair");
  if (code) history.replaceState(null, "", location.pathname);
  const why = code ? await pairWith(code).then(() => undefined, messageOf) : undefined;
  if (client) return;
  const token = recall("token");
  if (token) connectWith(token);
  else useConnection.setState({ unpaired: { why } });
}

export async function pairWith(code: string, name = deviceName()): Promise<void> {
  const pairing = pairDevice(location.origin, code, name || undefined, recall("token"));
  const { token, deviceId } = await pairing.catch((error) => {
    const known = t.pairErrors[codeOf(error) ?? ""];
    throw known ? new Error(known) : error;
  });
  remember("token", token);
  remember("device", deviceId);
  // What a revoked device had loaded must not carry over.
  if (client) location.reload();
  else connectWith(token);
}

function connectWith(token: string): void {
  adopt(new Client(webSocket({ url: location.origin, token }), { language, retryDelaysMs: [0, 250, 1000] }));
  client.onStatus(({ state, code }) => {
    if (code === "unauthorized") {
      if (recall("token") === token) remember("token", undefined);
      useConnection.setState({ unpaired: { why: t.revoked } });
    } else if (state === "disconnected") {
      // A browser cannot start the daemon, so it waits for as long as that takes.
      setTimeout(() => client.reconnect(), BROWSER_RETRY_MS);
    }
  });
}

function adopt(made: Client): void {
  client = made;
  useConnection.setState({ unpaired: undefined });
  client.onEvent((line) => line.type === "error" && line.sessionId && complain(line.message));
  client.onStatus((status) => {
    const { links } = useConnection.getState();
    const connected = status.state === "connected";
    if (connected && links > 0 && overBridge) inform(t.restarted);
    useConnection.setState({ status, links: links + Number(connected) });
  });
  onClient(client);
}
