import type { UsageRow } from "@yuuki/client";
import { type ReactNode, useState } from "react";
import { goTo } from "../frame/shortcuts";
import { t } from "../labels";
import { cachedShare, cost, count, joined } from "../labels/format";
import { useAnswer } from "../parts/async";
import { Button, Problem } from "../parts/controls";
import { client } from "../state/connection";
import { Dialog } from "./Dialog";

const GROUPS = ["day", "model", "workspace", "session"] as const;

function nameOf({ group }: UsageRow, titles: Record<string, string> = {}): ReactNode {
  const { session } = group;
  if (!session) return Object.values(group).join(" ");
  if (!(session in titles)) return <span className="faint">{t.goneSession}</span>;
  return (
    <Button className="link" onClick={() => goTo(session)}>
      {titles[session] || t.untitled}
    </Button>
  );
}

export function UsageDialog() {
  const [by, setBy] = useState<(typeof GROUPS)[number]>("day");
  const { value, error } = useAnswer(() => client.request("usage.query", { groupBy: [by] }), [by]);
  const { unreported, unpriced } = value?.total ?? {};
  const caveats = [unreported && t.unreported(unreported), unpriced && t.unpriced(unpriced), value?.more && t.andMore];
  return (
    <Dialog title={t.usage} size="wide">
      <div className="cluster wrap segments">
        {GROUPS.map((group) => (
          <Button key={group} className="quiet" aria-pressed={group === by} onClick={() => setBy(group)}>
            {t.usageBy[group]}
          </Button>
        ))}
      </div>
      <Problem text={error} />
      {value && (
        <div className="table">
          <table className="usage">
            <thead>
              <tr>
                <td />
                {t.usageColumns.map((column) => (
                  <th key={column}>{column}</th>
                ))}
              </tr>
            </thead>
            <tbody>{value.rows.map((row) => line(nameOf(row, value.titles), row))}</tbody>
            <tfoot>{line(t.total, value.total)}</tfoot>
          </table>
        </div>
      )}
      {caveats.some(Boolean) && <p className="faint">{joined(...caveats)}</p>}
    </Dialog>
  );
}

const line = (name: ReactNode, row: UsageRow) => (
  <tr key={JSON.stringify(row.group)}>
    <td>{name}</td>
    <td>{count(row.requests)}</td>
    <td>{count(row.input, row.unreported)}</td>
    <td>
      {count(row.cachedInput, row.unreported)}
      {cachedShare(row) && ` (${cachedShare(row)})`}
    </td>
    <td>{count(row.output, row.unreported)}</td>
    <td>{cost(row.cost, row.unpriced)}</td>
  </tr>
);
