import type { Session } from "@yuuki/client";
import { ChartColumn, GitBranch, Search, Settings, SquarePen } from "lucide-react";
import { memo, useState } from "react";
import { openSettings } from "../dialogs/SettingsDialog";
import { UsageDialog } from "../dialogs/UsageDialog";
import { named, t } from "../labels";
import { folderName, when } from "../labels/format";
import { useAnswer } from "../parts/async";
import { Button, Form, Input } from "../parts/controls";
import { useAttention } from "../state/attention";
import { client } from "../state/connection";
import { listMore, useListing } from "../state/follow";
import { usePlace } from "../state/place";
import { useSessions } from "../state/records";
import { complain } from "../state/toasts";
import { goTo } from "./shortcuts";

const TYPING_PAUSE_MS = 120;

export function Sidebar() {
  const [query, setQuery] = useState("");
  return (
    <nav className="sidebar" aria-label={t.sessions}>
      <div className="brand">
        <span className="logo" />
        Yuuki
      </div>
      <Button className="item" onClick={() => goTo()}>
        <SquarePen /> {t.newSession}
      </Button>
      <Form onSubmit={() => query.trim() && openFirst(query).catch(complain)}>
        <label className="search">
          <Search />
          <Input type="search" placeholder={t.search} aria-label={t.search} value={query} onChange={setQuery} />
        </label>
      </Form>
      <div className="sessions">{query.trim() ? <Found query={query} /> : <Recent />}</div>
      <Button className="item" dialog={<UsageDialog />}>
        <ChartColumn /> {t.usage}
      </Button>
      <Button className="item" onClick={() => openSettings()}>
        <Settings /> {t.settings}
      </Button>
    </nav>
  );
}

function Recent() {
  const sessions = useSessions();
  const { cursor } = useListing();
  return (
    <>
      {sessions.map((session) => (
        <Entry key={session.id} session={session} />
      ))}
      {cursor === null && sessions.length === 0 && <p className="faint">{t.noSessions}</p>}
      {cursor && (
        <Button className="item faint" onClick={() => listMore().catch(complain)}>
          {t.showMore}
        </Button>
      )}
    </>
  );
}

const search = (query: string) => client.request("session.list", { query });

/** Asks afresh, since the results on screen may be those of fewer letters. */
async function openFirst(query: string): Promise<void> {
  const [first] = (await search(query)).sessions;
  if (first) goTo(first.id);
}

function Found({ query }: { query: string }) {
  const known = new Map(useSessions().map((session) => [session.id, session]));
  // What matches can change when a session comes, goes, is renamed or ends a run.
  const changes = [...known.values()]
    .map(({ id, title, activity }) => id + title + activity)
    .sort()
    .join();
  const { value, error } = useAnswer(() => search(query), [query, changes], TYPING_PAUSE_MS);
  if (!value?.sessions.length) return <p className="faint">{error ?? (value ? t.noMatches : t.loading)}</p>;
  const snippets = new Map(value.hits?.map((hit) => [hit.sessionId, hit.snippet]));
  return (
    <>
      {value.sessions.map((session) => (
        <Entry key={session.id} session={known.get(session.id) ?? session} snippet={snippets.get(session.id)} />
      ))}
      {value.cursor && <p className="faint">{t.andMore}</p>}
    </>
  );
}

export const isFork = (session: Session): session is Session & { parentId: string } =>
  Boolean(session.parentId) && !session.parentToolId;

const Entry = memo(({ session, snippet }: { session: Session; snippet?: string }) => {
  const current = usePlace((place) => place.sessionId === session.id);
  const unseen = useAttention(({ unseen }) => unseen.includes(session.id));
  return (
    <Button className="item session" aria-current={current} onClick={() => goTo(session.id)}>
      <span className="clip">{session.title || t.untitled}</span>
      <span className="cluster faint">
        {isFork(session) && (
          <span className="fork">
            <GitBranch /> {t.forkTag}
          </span>
        )}
        <span className="clip grow">{snippet ?? folderName(session.workspace)}</span>
        {unseen ? (
          <span className="activity ended">{t.unseen}</span>
        ) : session.activity === "idle" ? (
          session.times?.updated && when(session.times.updated)
        ) : (
          <span className={`activity ${session.activity}`}>{named(t.activity, session.activity)}</span>
        )}
      </span>
    </Button>
  );
});
