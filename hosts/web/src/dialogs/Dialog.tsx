import { X } from "lucide-react";
import { type ComponentProps, createContext, type ReactNode, useContext, useLayoutEffect, useRef } from "react";
import { create } from "zustand";
import { t } from "../labels";
import { useAction } from "../parts/async";
import { Button, IconButton, Problem } from "../parts/controls";
import { Exact } from "../text/Exact";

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

// Back and Forward leave the place that the dialog was about.
addEventListener("popstate", closeDialogs);

type ChooserProps = { name: string; value?: string; dialog: ReactNode } & ComponentProps<"button">;

/** A button that shows a setting, and opens the dialog that changes it. */
export function Chooser({ name, value = "", dialog, ...rest }: ChooserProps) {
  return <Button aria-label={`${name}: ${value}`} onClick={() => openDialog(dialog)} {...rest} />;
}

interface Props {
  title: string;
  size?: "wide" | "full" | "tabbed";
  /** For a dialog that is drawn in place, and not through `openDialog`. */
  onClose?: () => void;
  /** Stays in sight while the rest scrolls. */
  tabs?: ReactNode;
  children: ReactNode;
}

/** The browser's own modal, which holds the focus inside and gives it back afterwards. */
export function Dialog({ title, size, onClose, tabs, children }: Props) {
  const leave = useClose();
  const close = onClose ?? leave;
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current as HTMLDialogElement;
    dialog.showModal();
    dialog.querySelector<HTMLElement>(".stack")?.focus();
    return () => dialog.close();
  }, []);
  return (
    <dialog
      ref={element}
      className={size}
      aria-label={title}
      // A file picker inside it is cancelled with the same event.
      onCancel={({ target }) => target === element.current && close()}
      onMouseDown={({ target }) => target === element.current && close()}
    >
      <header className="cluster">
        <h2 className="grow">{title}</h2>
        <IconButton icon={X} label={t.close} onClick={close} />
      </header>
      {tabs}
      <div className="stack" tabIndex={-1}>
        {children}
      </div>
    </dialog>
  );
}

interface ActionsProps {
  /** The word on the button that confirms. */
  verb: string;
  /** It is given the way to close the dialog. */
  action: (close: () => void) => Promise<unknown>;
  disabled?: boolean;
  look?: "primary" | "danger";
  /** Shown unless the action has failed. */
  problem?: string;
  onCancel?: () => void;
}

/** A dialog's last row. Inside a form, Enter in a field presses its button. */
export function Actions({ verb, action, disabled, look = "primary", problem, onCancel }: ActionsProps) {
  const close = useClose();
  const { run, busy, error } = useAction();
  const confirm = () => run(() => action(close));
  return (
    <>
      <Problem text={error ?? problem} />
      <div className="actions cluster wrap">
        <Button onClick={onCancel ?? close}>{t.cancel}</Button>
        <Button type="submit" className={`button ${look}`} disabled={busy || disabled} onClick={confirm}>
          {verb}
        </Button>
      </div>
    </>
  );
}

type ConfirmButtonProps = { verb: string; subject: string; warning: string; action: () => Promise<unknown> };

/** Asks, in a dialog above the present one, before what cannot be taken back. */
export function ConfirmButton({ verb, subject, warning, action }: ConfirmButtonProps) {
  const question = (
    <Dialog title={verb}>
      <b>
        <Exact text={subject} />
      </b>
      <p className="plain">{warning}</p>
      <Actions verb={verb} look="danger" action={(close) => action().then(close)} />
    </Dialog>
  );
  return (
    <Button className="quiet danger" aria-label={`${verb} ${subject}`} onClick={() => openAbove(question)}>
      {verb}
    </Button>
  );
}
