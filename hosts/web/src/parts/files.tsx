import { type ChangeEvent, useRef } from "react";

/** `input` has to be drawn, and `open` called from a click. */
export function useFilePicker(onPick: (files: File[]) => unknown, multiple = false) {
  const ref = useRef<HTMLInputElement>(null);
  function onChange({ target }: ChangeEvent<HTMLInputElement>) {
    onPick([...(target.files ?? [])]);
    target.value = "";
  }
  return { open: () => ref.current?.click(), input: <input type="file" hidden {...{ ref, multiple, onChange }} /> };
}

export async function base64Of(blob: Blob): Promise<string> {
  const reader = new FileReader();
  // Without its type, which may have a comma of its own.
  await new Promise((ended) => Object.assign(reader, { onloadend: ended }).readAsDataURL(blob.slice()));
  if (reader.error) throw reader.error;
  return String(reader.result).split(",")[1] ?? "";
}
