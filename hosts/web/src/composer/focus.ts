export const COMPOSER_ID = "composer";

/** Not on a touch screen, where the keyboard would cover what the user came to read. */
export function focusComposer(): void {
  if (!matchMedia("(pointer: coarse)").matches) document.getElementById(COMPOSER_ID)?.focus();
}
