/** What an undo did to files, and what it leaves. */
import type { FileReport, NotUndone } from "@yuuki/client";
import { t } from "../labels";
import { Exact } from "../text/Exact";

function Names({ names }: { names: string[] }) {
  return (
    <ul className="mono">
      {names.map((name, index) => (
        <li key={index}>
          <Exact text={name} />
        </li>
      ))}
    </ul>
  );
}

type GroupProps = { heading: string; warn?: boolean; names?: string[]; entries?: NotUndone[] };

function Group({ heading, warn, names = [], entries = [] }: GroupProps) {
  return names.length + entries.length === 0 ? null : (
    <div>
      <h3 className={warn ? "warn" : ""}>{heading}</h3>
      {names.length ? <Names names={names} /> : <Reasons entries={entries} />}
    </div>
  );
}

const subject = ({ path, command, variables }: NotUndone) =>
  `${path ?? command ?? ""}${variables?.length ? ` (${variables.join(", ")})` : ""}`;

/** Each reason is given once, above all that it applies to. */
export function Reasons({ entries }: { entries: NotUndone[] }) {
  return [...new Map(entries.map(({ reason, why }) => [reason, why]))].map(([reason, why]) => (
    <div key={reason} className="reason">
      <p>{why ?? reason}</p>
      <Names names={entries.filter((each) => each.reason === reason).map(subject)} />
    </div>
  ));
}

type LeftProps = Pick<FileReport, "conflicts" | "notUndone"> & { headings: typeof t.preview };

export function Left({ conflicts, notUndone, headings }: LeftProps) {
  return (
    <>
      <Group heading={headings.conflicts} names={conflicts} warn />
      <Group heading={headings.notUndone} entries={notUndone} warn />
    </>
  );
}

export function Report({ report }: { report: FileReport }) {
  const { restored, removed, uncertain = [], omitted } = report;
  return (
    <div className="report stack">
      {restored.length + removed.length === 0 && <p className="faint">{t.noFileChanges}</p>}
      <Group heading={t.report.restored} names={restored} />
      <Group heading={t.report.removed} names={removed} />
      <Group heading={t.keptUncertain} names={uncertain} warn />
      <Left {...report} headings={t.report} />
      {omitted > 0 && <p className="faint">{t.omitted(omitted)}</p>}
    </div>
  );
}
