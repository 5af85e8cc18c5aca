import { create } from "zustand";

export const useToast = create<{ text?: string; failure?: boolean }>(() => ({}));

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export const dismiss = () => useToast.setState({ text: undefined });

/** Stays until it is dismissed. */
export const complain = (error: unknown) => useToast.setState({ text: messageOf(error), failure: true });

export function inform(text: string): void {
  useToast.setState({ text, failure: false });
  setTimeout(() => useToast.getState().text === text && dismiss(), 8000);
}
