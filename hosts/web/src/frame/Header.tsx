import type { Session } from "@yuuki/client";
import { ArrowLeft, Bell, Ellipsis, FileDiff, GitBranch, PanelLeft, Wrench } from "lucide-react";

import { SessionDialog } from "../dialogs/SessionDialog";
import { t } from "../labels";
import { folderName, joined } from "../labels/format";
import { Button, IconButton, WideButton } from "../parts/controls";
import { ReviewDialog } from "../review/ReviewDialog";
import { setNotifications, useAttention } from "../state/attention";
import { usePlace } from "../state/place";
import { useRecord } from "../state/records";
import { openSidebar } from "./drawer";
import { isFork } from "./Sidebar";
import { goTo } from "./shortcuts";

export function Header({ sessionId }: { sessionId?: string }) {
  const session = useRecord<Session>(sessionId);
  const toolsOnly = usePlace((place) => place.toolsOnly);
  return (
    <header className={sessionId ? "header" : "header bare"}>
      <IconButton className="narrow-only" icon={PanelLeft} label={t.sessions} onClick={() => openSidebar("button")} />
      {session?.parentToolId && (
        <IconButton icon={ArrowLeft} label={t.backToParent} onClick={() => goTo(session.parentId ?? undefined)} />
      )}
      {session && (
        <>
          <div className="heading grow">
            <h1 className="clip">{session.title || t.untitled}</h1>
            {isFork(session) && <Origin sessionId={session.parentId} />}
            <span className="faint clip wide-only" title={session.workspace}>
              {joined(folderName(session.workspace), session.spent)}
            </span>
          </div>
          {session.activity !== "idle" && <NotifyMe />}
          <WideButton
            icon={FileDiff}
            label={t.changes}
            title={t.reviewChanges}
            dialog={<ReviewDialog sessionId={session.id} />}
          />
          <WideButton
            icon={Wrench}
            label={t.toolsOnly}
            aria-pressed={toolsOnly}
            onClick={() => usePlace.setState({ toolsOnly: !toolsOnly })}
          />
          <IconButton icon={Ellipsis} label={t.sessionDetails} dialog={<SessionDialog sessionId={session.id} />} />
        </>
      )}
    </header>
  );
}

function Origin({ sessionId }: { sessionId: string }) {
  const title = useRecord<Session>(sessionId)?.title;
  const label = title ? t.forkOf(title) : t.forkTag;
  return (
    <Button className="tag" aria-label={label} title={label} onClick={() => goTo(sessionId)}>
      <GitBranch /> <span className="wide-only">{t.forkTag}</span>
    </Button>
  );
}

/** Offered while there is something to wait for, until the browser has been asked once. */
function NotifyMe() {
  if (useAttention(({ notifications }) => notifications) !== "unasked") return null;
  return <WideButton icon={Bell} label={t.notifyMe} title={t.notifyHint} onClick={() => setNotifications(true)} />;
}
