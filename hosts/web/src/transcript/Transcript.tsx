import { ArrowDown } from "lucide-react";
import { useEffect, useMemo } from "react";
import { t } from "../labels";
import { useAction } from "../parts/async";
import { Button } from "../parts/controls";
import { client } from "../state/connection";
import { usePlace } from "../state/place";
import { useIds } from "../state/records";
import { Row } from "./Row";
import { growingRows } from "./rows";
import { useScrolling } from "./scrolling";

const LOAD_AHEAD_ROWS = 10;

export function Transcript({ sessionId, toolsOnly }: { sessionId: string; toolsOnly: boolean }) {
  const ids = useIds(sessionId);
  const paging = client.openSessions.get(sessionId);
  // A page arrives oldest first. Drawn before it is whole, it would push the reader's place away.
  const from = (paging?.more && paging.before) || 0;
  const rowsFor = useMemo(() => growingRows(client.view, from, toolsOnly), [from, toolsOnly]);
  const rows = useMemo(() => rowsFor(ids), [rowsFor, ids]);
  const { scroller, list, height, following, jump, handlers } = useScrolling(`${sessionId} ${toolsOnly}`, rows);
  const items = list.getVirtualItems();

  const loaded = usePlace((place) => place.loaded === sessionId);
  const more = loaded && paging?.more;
  const older = useAction();
  const loadOlder = () => older.run(() => client.loadOlder(sessionId));
  // A list that follows its end is drawn from the top for a moment, before it has scrolled.
  const inPlace = !following || (items.at(-1)?.index ?? -1) === rows.length - 1;
  const nearTop = (items[0]?.index ?? 0) < LOAD_AHEAD_ROWS;
  // A long run's own record, which tells how it ended, is on an older page than its last message.
  const lacksRun = items.some(({ key }) => !client.view.get(key as string));
  const wanted = inPlace && (nearTop || lacksRun);
  useEffect(() => {
    if (more && wanted && !older.busy && !older.error) loadOlder();
  });

  return (
    <div className="reader">
      <section
        ref={scroller}
        className="transcript"
        data-testid="transcript"
        data-records={ids.length}
        aria-label={t.transcript}
        tabIndex={0}
        {...handlers}
      >
        <div className="rows" style={{ height }}>
          {more && (
            <Button className="link older" title={older.error} disabled={older.busy} onClick={loadOlder}>
              {older.busy ? t.loading : t.loadOlder}
            </Button>
          )}
          {items.map(({ key, index, start }) => (
            <div key={key} ref={list.measureElement} className="row column" data-index={index} style={{ top: start }}>
              <Row id={key as string} />
            </div>
          ))}
        </div>
      </section>
      {toolsOnly && !more && rows.length === 0 && <p className="nothing faint">{t.noTools}</p>}
      {!following && (
        <Button className="button jump" onClick={jump}>
          <ArrowDown /> {t.jumpToLatest}
        </Button>
      )}
    </div>
  );
}
