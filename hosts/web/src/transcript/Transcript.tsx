import { ArrowDown } from "lucide-react";
import { useEffect, useMemo } from "react";
import { t } from "../labels";
import { useAction } from "../parts/async";
import { client } from "../state/connection";
import { usePlace } from "../state/place";
import { useIds } from "../state/records";
import { Row } from "./Row";
import { rowsOf } from "./rows";
import { useScrolling } from "./scrolling";

const LOAD_AHEAD_ROWS = 10;
const UPWARD_KEYS = ["ArrowUp", "PageUp", "Home"];

export function Transcript({ sessionId, toolsOnly }: { sessionId: string; toolsOnly: boolean }) {
  const ids = useIds(sessionId);
  const rows = useMemo(() => rowsOf(client.view, ids, toolsOnly), [ids, toolsOnly]);
  const { scroller, list, height, following, jump, onScroll, onWheel, letGo } = useScrolling(
    `${sessionId} ${toolsOnly}`,
    rows,
  );
  const items = list.getVirtualItems();

  const loaded = usePlace((place) => place.loaded === sessionId);
  const more = loaded && client.openSessions.get(sessionId)?.more;
  const older = useAction();
  const loadOlder = () => older.run(() => client.loadOlder(sessionId));
  // A long run's record is on an older page than its last message, and tells how it ended.
  const wanted = items.some(({ key }) => !client.view.get(key as string)) || (items[0]?.index ?? 0) < LOAD_AHEAD_ROWS;
  useEffect(() => {
    if (more && wanted && !older.busy && !older.error) void loadOlder();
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
        onScroll={onScroll}
        onWheel={onWheel}
        onTouchMove={letGo}
        onKeyDown={({ key }) => UPWARD_KEYS.includes(key) && letGo()}
        // What the reader unfolds must not be pushed out of sight.
        onClick={({ target }) => (target as Element).closest(".fold") && letGo()}
      >
        <div className="rows" style={{ height }}>
          {more && (
            <button type="button" className="link older" title={older.error} disabled={older.busy} onClick={loadOlder}>
              {older.busy ? t.loading : t.loadOlder}
            </button>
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
        <button type="button" className="button jump" onClick={jump}>
          <ArrowDown /> {t.jumpToLatest}
        </button>
      )}
    </div>
  );
}
