import type { Approval, Question, Session } from "@yuuki/client";
import { type LucideIcon, Maximize2 } from "lucide-react";
import { type ReactNode, useCallback, useState } from "react";
import { Dialog } from "../dialogs/Dialog";
import { t } from "../labels";
import { Button, IconButton, Input } from "../parts/controls";
import { isAdmin } from "../state/connection";
import { editDraft, useDraft } from "../state/drafts";
import { useRecord } from "../state/records";
import { marks } from "../transcript/marks";

interface Props {
  record: Approval | Question;
  icon: LucideIcon;
  tags?: ReactNode;
  /** What is asked, which scrolls. */
  children: ReactNode;
  /** The same with nothing left out, if that differs. */
  whole?: ReactNode;
  /** The buttons, which stay in sight. */
  answers: ReactNode;
}

/** The frame of an approval or a question: a card above the composer, which opens to fill the screen. */
export function RequestCard({ record, icon: Icon, tags, children, whole = children, answers }: Props) {
  const { title = "" } = record;
  const [opened, setOpened] = useState(false);
  const [body, overflows] = useOverflow();
  const barred = useRecord<Session>(record.sessionId)?.mode === "full" && !isAdmin();
  const footer = (
    <footer>
      {record.shown && <p className="faint warn">{t.hiddenCharacters}</p>}
      {barred ? <p className="faint warn">{t.adminAnswers}</p> : answers}
    </footer>
  );
  const allTags = (
    <>
      {record.type === "approval" && record.childId && <span className="tag">{t.fromSubagent}</span>}
      {tags}
    </>
  );
  return (
    <section className="request" data-testid={record.type} aria-label={title} {...marks(record)}>
      <header className="cluster">
        <Icon />
        <div className="cluster wrap grow">
          <h2 role="alert">{title}</h2>
          {allTags}
        </div>
        <IconButton className="small" icon={Maximize2} label={t.showAll} onClick={() => setOpened(true)} />
      </header>
      <div ref={body} className="asked" tabIndex={overflows ? 0 : undefined}>
        <div>{children}</div>
      </div>
      {(overflows || record.cut) && (
        <Button className="link more" onClick={() => setOpened(true)}>
          {t.goesOn}
        </Button>
      )}
      {opened ? (
        <Dialog title={title} size="full" onClose={() => setOpened(false)}>
          <div className="asked" tabIndex={0}>
            <div>
              <div className="cluster wrap">{allTags}</div>
              {whole}
            </div>
          </div>
          {footer}
        </Dialog>
      ) : (
        footer
      )}
    </section>
  );
}

/** A note or an answer, which is kept as a draft under the id of its record. */
export function ReplyInput({ id, label, disabled }: { id: string; label: string; disabled: boolean }) {
  const { text } = useDraft(id);
  const edit = (text: string) => editDraft(id, { text });
  return <Input aria-label={label} placeholder={label} disabled={disabled} value={text} onChange={edit} />;
}

/** Where scroll bars are hidden, blank lines could pass a long command off as its harmless start. */
function useOverflow() {
  const [overflows, setOverflows] = useState(false);
  const watch = useCallback((box: HTMLDivElement) => {
    const observer = new ResizeObserver(() => setOverflows(box.scrollHeight > box.clientHeight + 4));
    for (const each of [box, ...box.children]) observer.observe(each);
    return () => observer.disconnect();
  }, []);
  return [watch, overflows] as const;
}
