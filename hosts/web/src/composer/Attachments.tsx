import { ImagePlus, X } from "lucide-react";
import { useRef } from "react";
import { t } from "../labels";
import { IconButton } from "../parts/IconButton";
import { client } from "../state/connection";
import { type Attachment, draftOf, editDraft } from "../state/drafts";
import { complain } from "../state/toasts";
import { focusComposer } from "./focus";

/** The runtime judges what a file holds. This only spares the page from reading one that no command could carry. */
export function attach(draftKey: string, files: FileList): void {
  for (const file of files) {
    if (file.size > (client.runtime?.limits.inputLineBytes ?? Infinity) * 0.75) {
      complain(t.tooLarge(file.name));
      continue;
    }
    const reader = new FileReader();
    reader.onerror = () => complain(reader.error);
    reader.onload = () =>
      editDraft(draftKey, {
        attachments: [...draftOf(draftKey).attachments, { name: file.name, url: String(reader.result) }],
      });
    reader.readAsDataURL(file);
  }
}

export function AttachButton({ draftKey }: { draftKey: string }) {
  const picker = useRef<HTMLInputElement>(null);
  return (
    <>
      <IconButton icon={ImagePlus} label={t.attach} onClick={() => picker.current?.click()} />
      <input
        ref={picker}
        type="file"
        accept="image/*"
        multiple
        hidden
        onChange={({ target }) => {
          if (target.files) attach(draftKey, target.files);
          target.value = "";
          focusComposer();
        }}
      />
    </>
  );
}

export function Attachments({ draftKey, attachments }: { draftKey: string; attachments: Attachment[] }) {
  if (attachments.length === 0) return null;
  return (
    <div className="attachments cluster wrap">
      {attachments.map((each, index) => (
        <div key={index} className="attachment cluster">
          {each.url.startsWith("data:image/") && <img src={each.url} alt="" />}
          <span className="clip">{each.name}</span>
          <IconButton
            className="small"
            icon={X}
            label={`${t.remove} ${each.name}`}
            onClick={() => editDraft(draftKey, { attachments: attachments.toSpliced(index, 1) })}
          />
        </div>
      ))}
    </div>
  );
}
