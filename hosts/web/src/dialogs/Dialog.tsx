import { X } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { create } from "zustand";
import { t } from "../labels";
import { useAction } from "../parts/async";
import { Button, IconButton, Problem } from "../parts/controls";
import { Exact } from "../text/Exact";

const useShown = create<{ dialog?: ReactNode }>(() => ({}));

export const openDialog = (dialog: ReactNode) => useShown.setState({ dialog });
export const closeDialog = () => openDialog(null);
export const Dialogs = () => useShown(({ dialog }) => dialog);

// Back and Forward leave the place that the dialog was about.
addEventListener("popstate", closeDialog);

interface Props {
  title: string;
  size?: "wide" | "full" | "tabbed";
  /** For a dialog above another, which stays open. */
  onClose?: () => void;
  /** Stays in sight while the rest scrolls. */
  tabs?: ReactNode;
  children: ReactNode;
}

/** The browser's own modal, which holds the focus inside and gives it back afterwards. */
export function Dialog({ title, size, onClose = closeDialog, tabs, children }: Props) {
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
      // React would also hand it the event of a dialog above it.
      onCancel={({ target }) => target === element.current && onClose()}
      onMouseDown={({ target }) => target === element.current && onClose()}
    >
      <header className="cluster">
        <h2 className="grow">{title}</h2>
        <IconButton icon={X} label={t.close} onClick={onClose} />
      </header>
      {tabs}
      <div className="stack" tabIndex={-1}>
        {children}
      </div>
    </dialog>
  );
}

export function Actions({ onCancel = closeDialog, children }: { onCancel?: () => void; children: ReactNode }) {
  return (
    <div className="actions cluster wrap">
      <Button onClick={onCancel}>{t.cancel}</Button>
      {children}
    </div>
  );
}

interface ConfirmProps {
  title: string;
  /** The button's word. */
  verb: string;
  action: () => Promise<unknown>;
  onClose?: () => void;
  children: ReactNode;
}

/** Asks before what cannot be taken back. */
export function Confirm({ title, verb, action, onClose = closeDialog, children }: ConfirmProps) {
  const { run, busy, error } = useAction();
  return (
    <Dialog title={title} onClose={onClose}>
      {children}
      <Problem text={error} />
      <Actions onCancel={onClose}>
        <Button className="button danger" disabled={busy} onClick={() => run(() => action().then(onClose))}>
          {verb}
        </Button>
      </Actions>
    </Dialog>
  );
}

type ConfirmButtonProps = Pick<ConfirmProps, "verb" | "action"> & { subject: string; warning: string };

/** It asks in a dialog above the present one. */
export function ConfirmButton({ verb, subject, warning, action }: ConfirmButtonProps) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <Button className="quiet danger" aria-label={`${verb} ${subject}`} onClick={() => setAsking(true)}>
        {verb}
      </Button>
      {asking && (
        <Confirm title={verb} verb={verb} action={action} onClose={() => setAsking(false)}>
          <b>
            <Exact text={subject} />
          </b>
          <p className="plain">{warning}</p>
        </Confirm>
      )}
    </>
  );
}
