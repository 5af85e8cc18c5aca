import { flushSync } from "react-dom";
import { cancelDictation, useDictation } from "../composer/dictation";
import { focusComposer } from "../composer/focus";
import { stop } from "../composer/send";
import { overBridge } from "../state/address";
import { closeDialogs } from "../state/dialogs";
import { show, shownSession, usePlace } from "../state/place";
import { openSidebar } from "./drawer";

export const MODIFIER = /Mac|iPhone|iPad/.test(navigator.platform) ? "⌘" : "Ctrl";

/** Goes to a session, or to a new one, ready to type. */
export function goTo(sessionId?: string): void {
  closeDialogs();
  flushSync(() => show(sessionId));
  focusComposer();
}

/** No key answers an approval: it could have been meant for the draft. */
export function onShortcut(event: KeyboardEvent): void {
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  const chord = (MODIFIER === "⌘" ? event.metaKey : event.ctrlKey)
    ? `${event.shiftKey ? "shift+" : ""}${event.key.toLowerCase()}`
    : "";
  if (chord === "k") openSidebar("input");
  else if (chord === "shift+o") goTo();
  else if (chord === ".") stop();
  // A shell has no buttons for these.
  else if (overBridge && (chord === "[" || chord === "]")) history.go(chord === "[" ? -1 : 1);
  else if (event.key === "Escape" && usePlace.getState().drawer) goTo(shownSession());
  else if (event.key === "Escape" && !event.defaultPrevented && useDictation.getState().state) cancelDictation();
  else return;
  event.preventDefault();
}
