/** What forms and rows of buttons are made of. */

import type { LucideIcon } from "lucide-react";
import type { ComponentProps, KeyboardEvent, ReactNode } from "react";
import { openDialog } from "../state/dialogs";
import { Sentence } from "../text/Label";

/** Safari ends a composition before the Enter that confirms it, and marks that key only by its code. */
export const isComposing = ({ nativeEvent }: KeyboardEvent) => nativeEvent.isComposing || nativeEvent.keyCode === 229;

/** `dialog` is one that a click opens. */
export type ButtonProps = { dialog?: ReactNode } & ComponentProps<"button">;

export function Button({ dialog, ...rest }: ButtonProps) {
  return <button type="button" className="button" onClick={() => dialog && openDialog(dialog)} {...rest} />;
}

export type IconButtonProps = { icon: LucideIcon; label: string } & ButtonProps;

export function IconButton({ icon: Icon, label, className = "", ...rest }: IconButtonProps) {
  return (
    <Button className={`icon ${className}`} aria-label={label} title={label} {...rest}>
      <Icon />
    </Button>
  );
}

/** A narrow screen shows only its icon. */
export function WideButton({ icon: Icon, label, ...rest }: IconButtonProps) {
  return (
    <Button className="quiet" aria-label={label} {...rest}>
      <Icon />
      <span className="wide-only">{label}</span>
    </Button>
  );
}

/** An element's own props, except that `onChange` is given the value. */
type Control<E extends "input" | "select", V = string> = Omit<ComponentProps<E>, "onChange"> & {
  onChange(value: V): void;
};

export function Input({ onChange, ...rest }: Control<"input">) {
  return <input className="input" onChange={({ target }) => onChange(target.value)} {...rest} />;
}

/** For text that is no prose, so that a phone leaves it as it is typed. */
export const CodeInput = (props: Control<"input">) => <Input spellCheck={false} autoCapitalize="off" {...props} />;

export function Field({ name, ...rest }: Control<"input"> | SelectProps) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: it has one or the other
    <label className="field">
      <span>{name}</span>
      {"options" in rest ? <Select {...rest} /> : <CodeInput {...rest} />}
    </label>
  );
}

export function Checkbox({ onChange, children, ...rest }: Control<"input", boolean>) {
  return (
    <label className="cluster">
      <input type="checkbox" onChange={({ target }) => onChange(target.checked)} {...rest} />
      {children}
    </label>
  );
}

export type Option = [value: string, name: string];

type SelectProps = Control<"select"> & { options: Option[] };

export function Select({ options, onChange, ...rest }: SelectProps) {
  return (
    <select className="input" onChange={({ target }) => onChange(target.value)} {...rest}>
      {options.map(([value, name]) => (
        <option key={value} value={value}>
          {name}
        </option>
      ))}
    </select>
  );
}

/** A form that stays on the page, and that an input method's Enter does not submit. */
export function Form({ onSubmit, ...rest }: { onSubmit?: () => void } & Omit<ComponentProps<"form">, "onSubmit">) {
  return (
    <form
      {...rest}
      onKeyDown={(event) => {
        if (event.key === "Enter" && isComposing(event) && !event.nativeEvent.isComposing) event.preventDefault();
      }}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit?.();
      }}
    />
  );
}

/** A name on the left, and its value or control on the right. */
export function Pair({ name, hint, children }: { name: string; hint?: string; children: ReactNode }) {
  return (
    <div className="pair-of">
      <span>
        {name}
        {hint && <small className="faint">{hint}</small>}
      </span>
      <span className="cluster">{children}</span>
    </div>
  );
}

export function Problem({ text }: { text?: string | null }) {
  return <Sentence className="problem" role="alert" text={text} />;
}
