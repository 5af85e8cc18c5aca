import type { ListedDefinition, Notice, TrustListing } from "@yuuki/client";
import { useEffect } from "react";
import { create } from "zustand";
import { named, t } from "../../labels";
import { useAction } from "../../parts/async";
import { Button, Problem } from "../../parts/controls";
import { Fold } from "../../parts/Fold";
import { can, client } from "../../state/connection";
import { scope } from "../../state/place";
import { ConfirmButton } from "../Dialog";
import { allPages, Entry, Listing, useListed } from "./Listing";

/** By session. A notice's row is drawn anew whenever it scrolls into sight, and must not ask each time. */
const useWaiting = create<Record<string, boolean>>(() => ({}));
const asked = new Set<string>();

async function list(where: ReturnType<typeof scope>) {
  const pages = await allPages<TrustListing>((cursor) => client.request("trust.list", { ...where, cursor }));
  const waits = pages.some((page) => page.definitions.some(({ trusted }) => !trusted));
  if (where.sessionId) useWaiting.setState({ [where.sessionId]: waits });
  return pages;
}

export function useWaitsForTrust({ id, sessionId }: Notice): boolean {
  useEffect(() => {
    if (asked.has(id)) return;
    asked.add(id);
    list({ sessionId }).catch(() => asked.delete(id));
  }, [id, sessionId]);
  return useWaiting((waiting) => waiting[sessionId] ?? false);
}

export function Trust() {
  const { value, error, reload } = useListed(() => list(scope()));
  const accepting = useAction();
  // The digest vouches for what is on screen. If that has changed, it is refused, and the new text is shown.
  const accept = (digest: string) =>
    accepting.run(() => client.request("trust.accept", { ...scope(), digests: [digest] }).finally(reload));

  function entry(listed: ListedDefinition) {
    const { kind, fileCount, digest, trusted, shown } = listed;
    const name = shown?.name ?? listed.name;
    const files = shown?.files ?? listed.files;
    return (
      <Entry
        key={digest}
        name={name}
        tags={<span className={trusted ? "tag good" : "tag warn"}>{trusted ? t.trusted : t.untrusted}</span>}
        details={[named(t.definitionKinds, kind), shown?.file ?? listed.file]}
        actions={
          trusted &&
          can("trust.revoke") && (
            <ConfirmButton
              verb={t.revoke}
              subject={name}
              warning={t.revokeTrustWarning}
              action={() => client.request("trust.revoke", { ...scope(), digests: [digest] }).then(reload)}
            />
          )
        }
      >
        <pre>{shown?.definition ?? listed.definition}</pre>
        {shown && <p className="faint warn">{t.hiddenCharacters}</p>}
        {fileCount > 0 && (
          <div className="faint">
            <Fold id={digest} head={t.coveredFiles(fileCount)}>
              <pre>
                {[...files, ...(fileCount > files.length ? [t.omitted(fileCount - files.length)] : [])].join("\n")}
              </pre>
            </Fold>
          </div>
        )}
        {!trusted && can("trust.accept") && (
          <Button
            className="button primary"
            aria-label={`${t.accept}: ${name}`}
            disabled={accepting.busy}
            onClick={() => accept(digest)}
          >
            {t.accept}
          </Button>
        )}
      </Entry>
    );
  }

  return (
    <>
      <p className="faint">
        {t.trustText} {!can("trust.accept") && t.adminTrusts}
      </p>
      {value && <p className="mono">{value[0]?.project}</p>}
      <Problem text={accepting.error} />
      <Problem text={[...new Set(value?.flatMap((page) => page.problems))].join("\n")} />
      <Listing error={error} empty={t.noDefinitions}>
        {value?.flatMap((page) => page.definitions).map(entry)}
      </Listing>
    </>
  );
}
