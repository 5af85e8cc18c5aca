import type { ComponentProps } from "react";
import { isComposing } from "./keys";

/** A form that stays on the page, and that an input method's Enter does not submit. */
export function Form({ onSubmit, ...rest }: { onSubmit: () => void } & Omit<ComponentProps<"form">, "onSubmit">) {
  return (
    <form
      {...rest}
      onKeyDown={(event) => {
        if (event.key === "Enter" && isComposing(event) && !event.nativeEvent.isComposing) event.preventDefault();
      }}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    />
  );
}
