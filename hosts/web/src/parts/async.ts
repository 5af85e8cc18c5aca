/** Requests as a component's state. In each, an answer that has been overtaken by a newer request is dropped. */
import { useRequest } from "ahooks";
import type { DependencyList } from "react";
import { messageOf } from "../state/toasts";

// A failure is shown, so the library need not log it.
const onError = () => {};

const outcome = <T>({ data, error }: { data?: T; error?: Error }) =>
  error ? { error: messageOf(error) } : { value: data };

/** The newest answer to a question that changes. The last one stays until the next arrives. */
export function useAnswer<T>(ask: (() => Promise<T>) | false, refreshDeps: DependencyList, debounceWait = 0) {
  const request = useRequest(async () => (ask ? ask() : undefined), { refreshDeps, debounceWait, onError });
  return { ...outcome(request), reload: request.refresh };
}

/**
 * An answer that comes in pages. `read` adds the next one to what there is so far, at each `readOn` and for as long as
 * `goesOn` holds. What has been read stays after a failure.
 */
export function usePages<T>(
  read: (soFar?: T) => Promise<T>,
  refreshDeps: DependencyList,
  goesOn?: (all: T) => boolean,
) {
  const reload = (): void => run();
  const onSuccess = (all: T): unknown => goesOn?.(all) && run(all);
  const { data, error, loading, run } = useRequest(read, {
    refreshDeps,
    refreshDepsAction: reload,
    onSuccess,
    onError,
  });
  return { value: data, error: error && messageOf(error), busy: loading, reload, readOn: () => run(data) };
}

/** Runs what a button does, and keeps whether it is under way, and what it gave or why it failed. */
export function useAction<T = unknown>() {
  const request = useRequest((action: () => Promise<T>) => action(), { manual: true, onError });
  return { ...outcome<T>(request.loading ? {} : request), busy: request.loading, run: request.run };
}
