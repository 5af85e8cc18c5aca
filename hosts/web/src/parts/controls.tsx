/** What forms and rows of buttons are made of. */
import type { LucideIcon } from "lucide-react";
import type { ComponentProps, KeyboardEvent, ReactNode } from "react";
import { Label } from "../text/Label";

/** Safari ends a composition before the Enter that confirms it, and marks that key only by its code. */
export const isComposing = ({ nativeEvent }: KeyboardEvent) => nativeEvent.isComposing || nativeEvent.keyCode === 229;

export const Button = (props: ComponentProps<"button">) => <button type="button" className="button" {...props} />;

export type IconButtonProps = { icon: LucideIcon; label: string } & ComponentProps<"button">;

export function IconButton({ icon: Icon, label, className = "", ...rest }: IconButtonProps) {
  return (
    <Button className={`icon ${className}`} aria-label={label} title={label} {...rest}>
      <Icon />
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

/** A labelled line of text that is no prose, so that a phone leaves it as it is typed. */
export function Field({ name, ...rest }: Control<"input">) {
  return (
    <label className="field">
      <span>{name}</span>
      <Input spellCheck={false} autoCapitalize="off" {...rest} />
    </label>
  );
}

export function Checkbox({ checked, onChange, children }: Control<"input", boolean>) {
  return (
    <label className="cluster">
      <input type="checkbox" checked={checked} onChange={({ target }) => onChange(target.checked)} />
      {children}
    </label>
  );
}

export type Option = [value: string, name: string];

export function Select({ options, onChange, ...rest }: Control<"select"> & { options: Option[] }) {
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
export function Pair({ name, children }: { name: string; children: ReactNode }) {
  return (
    <div className="pair-of">
      <span>{name}</span>
      <span className="cluster">{children}</span>
    </div>
  );
}

export function Problem({ text }: { text?: string | null }) {
  return text ? (
    <p className="problem" role="alert">
      <Label text={text} />
    </p>
  ) : null;
}
