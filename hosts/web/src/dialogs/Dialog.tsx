import { X } from "lucide-react";
import type { ReactNode, SyntheticEvent } from "react";
import { t } from "../labels";
import { useAction } from "../parts/async";
import { Button, type ButtonProps, IconButton, Problem } from "../parts/controls";
import { openAbove, useClose } from "../state/dialogs";
import { Exact } from "../text/Exact";

/** A button that shows a setting, and opens the dialog that changes it. */
export function Chooser({ name, value = "", ...rest }: ButtonProps) {
  return <Button aria-label={`${name}: ${value}`} {...rest} />;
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

function showModal(dialog: HTMLDialogElement) {
  dialog.showModal();
  dialog.querySelector<HTMLElement>(".stack")?.focus();
  return () => dialog.close();
}

/** The browser's own modal, which holds the focus inside and gives it back afterwards. */
export function Dialog({ title, size, onClose, tabs, children }: Props) {
  const leave = useClose();
  const close = onClose ?? leave;
  // A file picker inside it is cancelled with the same event.
  const onLeave = ({ target, currentTarget }: SyntheticEvent) => target === currentTarget && close();
  return (
    <dialog ref={showModal} className={size} aria-label={title} onCancel={onLeave} onMouseDown={onLeave}>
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
  onCancel?: () => void;
}

/** A dialog's last row. Inside a form, Enter in a field presses its button. */
export function Actions({ verb, action, disabled, look = "primary", onCancel }: ActionsProps) {
  const close = useClose();
  const { run, busy, error } = useAction();
  const confirm = () => run(() => action(close));
  return (
    <>
      <Problem text={error} />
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
