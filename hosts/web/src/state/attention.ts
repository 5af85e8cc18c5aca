/** Tells the user that a run has ended or needs them, unless they are looking at its session in some tab. */
import type { Client, Session } from "@yuuki/client";
import { create } from "zustand";
import { t } from "../labels";
import { show, shownSession, usePlace } from "./place";
import { recall, remember } from "./storage";

// What is over at once, such as the pause between two prompts from the outbox, is no news.
const SETTLING_MS = 300;

type Notifications = "missing" | "blocked" | "unasked" | "off" | "on";

function notifications(): Notifications {
  if (!window.Notification || !isSecureContext) return "missing";
  if (Notification.permission === "denied") return "blocked";
  if (recall("muted")) return "off";
  return Notification.permission === "granted" ? "on" : "unasked";
}

/** `unseen` has the sessions whose run ended while nobody looked. */
export const useAttention = create(() => ({ unseen: [] as string[], notifications: notifications() }));

/** Call it from a click, since browsers ask for permission only then. */
export async function setNotifications(on: boolean): Promise<void> {
  const granted = on && (await Notification.requestPermission()) === "granted";
  remember("muted", granted ? undefined : "yes");
  useAttention.setState({ notifications: notifications() });
}

const inSight = () => (document.hasFocus() && !document.hidden ? shownSession() : undefined);
const sightLock = (sessionId: string) => `yuuki.sight.${sessionId}`;

/** A tab's locks go with it, however it ends, so they tell the other tabs what is true now. */
function hold(name: string, mode: LockMode, onHeld = () => {}): () => void {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const held = navigator.locks?.request(name, { mode }, () => {
    onHeld();
    return released;
  });
  // Where there are no locks, as in some web views, there are no other tabs either.
  (held ?? Promise.reject()).catch(onHeld);
  return release;
}

async function isWatched(sessionId: string): Promise<boolean> {
  const locks = await navigator.locks?.query().catch(() => undefined);
  return inSight() === sessionId || (locks?.held ?? []).some(({ name }) => name === sightLock(sessionId));
}

const shown = new Map<string, Notification>();

function notify({ id, title, activity }: Session): void {
  shown.get(id)?.close();
  try {
    const body = activity === "waiting" ? t.runWaits : t.runEnded;
    const notification = new Notification(title || t.untitled, { body, icon: "icon.svg" });
    notification.onclick = () => {
      focus();
      show(id);
    };
    shown.set(id, notification);
  } catch {
    // Android lets only a service worker notify.
    useAttention.setState({ notifications: "missing" });
  }
}

function clear(sessionId: string): void {
  shown.get(sessionId)?.close();
  shown.delete(sessionId);
  const { unseen } = useAttention.getState();
  if (unseen.includes(sessionId)) useAttention.setState({ unseen: unseen.filter((id) => id !== sessionId) });
}

function followSight(): void {
  const tabs = new BroadcastChannel("yuuki.seen");
  tabs.onmessage = ({ data }) => clear(data);
  let watched: string | undefined;
  let release: (() => void) | undefined;
  function look() {
    if (watched === inSight()) return;
    watched = inSight();
    release?.();
    if (!watched) return;
    release = hold(sightLock(watched), "shared");
    clear(watched);
    tabs.postMessage(watched);
  }
  for (const event of ["focus", "blur", "visibilitychange"]) addEventListener(event, look);
  addEventListener("focus", () => useAttention.setState({ notifications: notifications() }));
  usePlace.subscribe(look);
  look();
}

export function followAttention(client: Client): void {
  let speaksForAllTabs = false;
  hold("yuuki.notifier", "exclusive", () => {
    speaksForAllTabs = true;
  });
  followSight();

  async function announce(session: Session) {
    if (await isWatched(session.id)) return;
    if (session.activity === "idle") useAttention.setState(({ unseen }) => ({ unseen: [...unseen, session.id] }));
    if (speaksForAllTabs && notifications() === "on") notify(session);
  }

  const known = new Map<string, { activity: string; timer?: ReturnType<typeof setTimeout> }>();
  client.onRecord((session) => {
    if (session.type !== "session" || session.parentToolId) return;
    const { id, activity, removed } = session;
    const before = known.get(id);
    if (before?.activity === activity && !removed) return;
    clearTimeout(before?.timer);
    clear(id);
    const isNews = before && !removed && activity !== "running";
    known.set(id, { activity, timer: isNews ? setTimeout(announce, SETTLING_MS, session) : undefined });
  });
}
