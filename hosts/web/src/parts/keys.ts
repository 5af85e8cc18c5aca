import type { KeyboardEvent } from "react";

/** Safari ends a composition before the Enter that confirms it, and marks that key only by its code. */
export const isComposing = ({ nativeEvent }: KeyboardEvent) => nativeEvent.isComposing || nativeEvent.keyCode === 229;
