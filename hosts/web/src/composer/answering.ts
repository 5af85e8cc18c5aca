import { useTimeout } from "ahooks";
import { useState } from "react";
import { useAction } from "../parts/async";
import { focusComposer } from "./focus";

const READING_PAUSE_MS = 400;

/**
 * A card never takes the focus, and for a moment takes no answer, so that a key or a second click which was
 * already on its way cannot give one.
 */
export function useAnswering() {
  const [armed, setArmed] = useState(false);
  const { run, busy, error } = useAction();
  useTimeout(() => setArmed(true), READING_PAUSE_MS);
  const disabled = !armed || busy;
  function answer(respond: () => Promise<unknown>) {
    if (disabled) return;
    focusComposer();
    run(respond);
  }
  return { answer, disabled, error };
}
