import { createContext, type ReactNode, useContext } from "react";
import { create } from "zustand";

/** The open dialogs, from the lowest to the one on top. */
const useStack = create<ReactNode[]>(() => []);

export const Dialogs = () => useStack();
export const closeDialogs = () => useStack.setState([], true);

const Closing = createContext(closeDialogs);

/** Closes the dialog that the component is in, and leaves those below it. */
export const useClose = () => useContext(Closing);

/** Opens a dialog above the present one, which stays open. */
export function openAbove(dialog: ReactNode, onClosed?: () => void): void {
  const below = useStack.getState();
  function close() {
    // An action may end after its dialog has gone, and must not close another.
    if (useStack.getState().includes(entry)) useStack.setState(below, true);
    onClosed?.();
  }
  const entry = (
    <Closing key={below.length} value={close}>
      {dialog}
    </Closing>
  );
  useStack.setState([...below, entry], true);
}

/** Opens a dialog in place of all others. */
export function openDialog(dialog: ReactNode): void {
  closeDialogs();
  openAbove(dialog);
}
