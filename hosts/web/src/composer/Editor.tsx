import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { t } from "../labels";
import { Button, isComposing } from "../parts/controls";
import { editDraft, setComposing, useDraft } from "../state/drafts";
import { attach } from "./Attachments";
import { actionIn } from "./actions";
import { COMPOSER_ID, focusComposer, touch } from "./focus";
import { shownQuestion, submit } from "./send";
import { type Suggestion, useSuggestions } from "./suggestions";

export function Editor({ draftKey, placeholder }: { draftKey: string; placeholder: string }) {
  const { text } = useDraft(draftKey);
  const area = useRef<HTMLTextAreaElement>(null);
  // Negative while there are to be no suggestions.
  const [caret, setCaret] = useState(-1);
  const [wanted, setWanted] = useState<number>();
  const { word, items } = useSuggestions(draftKey, text.slice(0, Math.max(caret, 0)));
  const selected = Math.min(wanted ?? (items[0]?.loose ? -1 : 0), items.length - 1);
  const suggesting = items.length > 0;
  useEffect(focusComposer, []);

  function accept({ insert }: Suggestion) {
    const head = `${text.slice(0, caret - word.length)}${insert} `;
    flushSync(() => editDraft(draftKey, { text: head + text.slice(caret) }));
    area.current?.setSelectionRange(head.length, head.length);
    setCaret(-1);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event)) return;
    const { key, shiftKey, altKey } = event;
    const item = items[selected] ?? (key === "Enter" ? undefined : items[0]);
    const typedOut = item?.insert === text && actionIn(text);
    if (item && (key === "ArrowDown" || key === "ArrowUp")) {
      const next = key === "ArrowDown" ? (selected + 1) % items.length : (selected > 0 ? selected : items.length) - 1;
      setWanted(next);
      document.getElementById(`suggestion-${next}`)?.scrollIntoView({ block: "nearest" });
    } else if (item && ((key === "Enter" && !typedOut) || key === "Tab") && !shiftKey) accept(item);
    else if (item && key === "Escape") setCaret(-1);
    else if (key === "Enter" && !shiftKey && (!touch.matches || event.metaKey || event.ctrlKey))
      submit({ queue: altKey });
    else return;
    event.preventDefault();
  }

  return (
    <div className={text.startsWith("!") ? "shell" : ""}>
      {suggesting && (
        <div id="suggestions" className="suggestions" role="listbox" aria-label={t.suggestions}>
          {items.map((item, index) => (
            <Button
              key={item.insert}
              id={`suggestion-${index}`}
              role="option"
              className="item"
              tabIndex={-1}
              aria-selected={index === selected}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => accept(item)}
            >
              <span className="mono clip">{item.insert}</span>
              <span className="faint clip">{item.hint}</span>
            </Button>
          ))}
        </div>
      )}
      <div className="growing">
        <div aria-hidden>{`${text.slice(0, 5000)} `}</div>
        <textarea
          ref={area}
          id={COMPOSER_ID}
          data-testid="composer"
          aria-label={t.message}
          aria-autocomplete="list"
          aria-controls={suggesting ? "suggestions" : undefined}
          aria-activedescendant={selected >= 0 ? `suggestion-${selected}` : undefined}
          placeholder={placeholder}
          value={text}
          onChange={({ target }) => {
            editDraft(draftKey, { text: target.value, ...(!text && { questionId: shownQuestion() }) });
            setCaret(target.selectionStart);
            setWanted(undefined);
          }}
          onSelect={({ currentTarget }) => currentTarget.selectionStart !== caret && setCaret(-1)}
          onBlur={() => {
            setCaret(-1);
            setComposing(false);
          }}
          onKeyDown={onKeyDown}
          onCompositionStart={() => setComposing(true)}
          onCompositionEnd={() => setComposing(false)}
          onPaste={(event) => {
            const { files } = event.clipboardData;
            // Office programs put a picture of the copied text beside the text.
            if (files.length === 0 || event.clipboardData.types.includes("text/rtf")) return;
            event.preventDefault();
            attach(files);
          }}
        />
      </div>
    </div>
  );
}
