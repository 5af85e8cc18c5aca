export const COMPOSER_ID = "composer";

/** Its keyboard has no Shift+Enter, so there Enter makes a new line and the button sends. */
export const touch = matchMedia("(pointer: coarse)");

/** Not on a touch screen, where the keyboard would cover what the user came to read. */
export function focusComposer(): void {
  if (!touch.matches) document.getElementById(COMPOSER_ID)?.focus();
}

/** A click's handler, after which typing goes on in the composer. */
export const thenType = (action: () => unknown) => () => {
  action();
  focusComposer();
};
