import { useEffect } from "react";
import { create } from "zustand";

const asked = new Set<string[]>();
const useArrived = create<string[][]>(() => []);

/**
 * Whether the files of a library have come. They are loaded when they are first wanted, by elements, since a page that
 * is loaded from a file may not import modules. `files` has to be a constant.
 */
export function useLoaded(files: string[], wanted = true): boolean {
  useEffect(() => {
    if (!wanted || asked.has(files)) return;
    asked.add(files);
    const arrive = () => useArrived.setState((others) => [...others, files], true);
    // After a failure the text stays plain, and the next use tries again.
    Promise.all(files.map(add)).then(arrive, () => asked.delete(files));
  }, [files, wanted]);
  return useArrived().includes(files);
}

function add(file: string): Promise<unknown> {
  const element: HTMLElement = file.endsWith(".css")
    ? Object.assign(document.createElement("link"), { rel: "stylesheet", href: file })
    : Object.assign(document.createElement("script"), { src: file });
  return new Promise((resolve, reject) => {
    element.onload = resolve;
    element.onerror = () => reject(element.remove());
    document.head.append(element);
  });
}
