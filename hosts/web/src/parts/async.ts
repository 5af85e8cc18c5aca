import { type DependencyList, useEffect, useState } from "react";
import { messageOf } from "../state/toasts";

/** The newest answer to a question that changes. The last one stays until the next arrives; a late one is dropped. */
export function useAnswer<T>(ask: (() => Promise<T>) | false, question: DependencyList, delay = 0) {
  const [state, setState] = useState<{ value?: T; error?: string }>({});
  useEffect(() => {
    let wanted = true;
    const timer = setTimeout(async () => {
      try {
        const value = ask ? await ask() : undefined;
        if (wanted) setState((old) => (value === undefined && !old.value && !old.error ? old : { value }));
      } catch (error) {
        if (wanted) setState({ error: messageOf(error) });
      }
    }, delay);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
    // biome-ignore lint/correctness/useExhaustiveDependencies: the caller states them
  }, question);
  return state;
}

/** Runs what a button does, and keeps whether it is under way, and what it gave or why it failed. */
export function useAction<T = unknown>() {
  const [state, setState] = useState<{ busy: boolean; value?: T; error?: string }>({ busy: false });
  async function run(action: () => Promise<T>) {
    setState({ busy: true });
    try {
      setState({ busy: false, value: await action() });
    } catch (error) {
      setState({ busy: false, error: messageOf(error) });
    }
  }
  return { ...state, run };
}
