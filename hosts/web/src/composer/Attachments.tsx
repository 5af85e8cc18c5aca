import type { PromptFile } from "@yuuki/client";
import { Paperclip, X } from "lucide-react";
import { memo } from "react";
import { t } from "../labels";
import { IconButton } from "../parts/controls";
import { base64Of, useFilePicker } from "../parts/files";
import { client } from "../state/connection";
import { draftOf, editDraft } from "../state/drafts";
import { shownDraft } from "../state/place";
import { complain } from "../state/toasts";
import { focusComposer } from "./focus";

/** The runtime judges what a file holds. This only spares the page from reading one that no command could carry. */
export async function attach(files: FileList | File[]): Promise<void> {
  const draftKey = shownDraft();
  for (const file of [...files]) {
    const { name, size, type: mediaType } = file;
    const fits = size <= (client.runtime?.limits.inputLineBytes ?? Infinity) * 0.75;
    const data = fits ? await base64Of(file).catch(() => undefined) : undefined;
    if (data === undefined) complain(fits ? t.unreadable(name) : t.tooLarge(name));
    else void editDraft(draftKey, { attachments: [...draftOf(draftKey).attachments, { name, mediaType, data }] });
  }
}

/** A file may be dropped anywhere. Left to the browser, it would be opened in place of the page. */
export function onDrag(event: DragEvent): void {
  const data = event.dataTransfer;
  // WebKitGTK withholds dropped files, and leaves only a list of addresses with no text.
  const withheld = data?.types.includes("text/uri-list") && !data.types.includes("text/plain");
  if (!data || !(data.types.includes("Files") || withheld)) return;
  event.preventDefault();
  if (event.type !== "drop") return;
  if (data.files.length) void attach(data.files);
  else complain(t.dropWithheld);
}

export function AttachButton() {
  const picker = useFilePicker((files) => {
    void attach(files);
    focusComposer();
  }, true);
  return (
    <>
      <IconButton icon={Paperclip} label={t.attach} onClick={picker.open} />
      {picker.input}
    </>
  );
}

export const Attachments = memo(({ draftKey, attachments }: { draftKey: string; attachments: PromptFile[] }) => {
  if (attachments.length === 0) return null;
  const remove = (index: number) => editDraft(draftKey, { attachments: attachments.toSpliced(index, 1) });
  return (
    <div className="attachments cluster wrap">
      {attachments.map((each, index) => (
        <div key={index} className="attachment cluster">
          {each.mediaType?.startsWith("image/") && <img src={`data:${each.mediaType};base64,${each.data}`} alt="" />}
          <span className="clip">{each.name}</span>
          <IconButton className="small" icon={X} label={`${t.remove} ${each.name}`} onClick={() => remove(index)} />
        </div>
      ))}
    </div>
  );
});
