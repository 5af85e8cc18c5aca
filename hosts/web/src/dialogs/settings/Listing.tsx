/** What the lists in Settings have in common. */
import type { ReactNode } from "react";
import { t } from "../../labels";
import { joined } from "../../labels/format";
import { useAnswer } from "../../parts/async";
import { Problem } from "../../parts/controls";
import { useConnection } from "../../state/connection";
import { Sentence } from "../../text/Label";

/** Asks now, after each `reload`, and when the connection has come back. */
export function useListed<T>(ask: () => Promise<T>) {
  return useAnswer(ask, [useConnection(({ links }) => links)]);
}

/** Every page of a command that has a `cursor`. */
export async function allPages<P extends { cursor: unknown }>(ask: (cursor?: P["cursor"]) => Promise<P>): Promise<P[]> {
  const pages = [await ask()];
  while (pages.at(-1)?.cursor != null) pages.push(await ask(pages.at(-1)?.cursor));
  return pages;
}

/** `children` is absent until the runtime has answered. */
export function Listing({ error, empty, children }: { error?: string; empty: string; children?: ReactNode[] }) {
  if (error) return <Problem text={error} />;
  if (children?.length) return <ul className="entries">{children}</ul>;
  return <Sentence className="entries vacant faint" text={children ? empty : t.loading} />;
}

interface EntryProps {
  name: ReactNode;
  tags?: ReactNode;
  details: unknown[];
  actions?: ReactNode;
  children?: ReactNode;
}

export function Entry({ name, tags, details, actions, children }: EntryProps) {
  return (
    <li>
      <div className="cluster">
        <div className="grow">
          <div className="cluster wrap named">
            <b>{name}</b>
            {tags}
          </div>
          <p className="faint">{joined(...details)}</p>
        </div>
        {actions}
      </div>
      {children}
    </li>
  );
}
