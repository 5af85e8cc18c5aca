import { RefreshCw } from "lucide-react";
import { named, t } from "../../labels";
import { Button, Problem } from "../../parts/controls";
import { client } from "../../state/connection";
import { scope } from "../../state/place";
import { Sentence } from "../../text/Label";
import { Entry, Listing, useListed } from "./Listing";

const TONES: Record<string, string> = { ready: "good", needs_login: "warn", failed: "bad" };

export function Servers() {
  const { value, error, reload } = useListed(() => client.request("mcp.list", scope()));
  return (
    <>
      <p className="faint">{t.serversText}</p>
      <Listing error={error} empty={t.noServers}>
        {value?.servers.map(({ name, status, origin, transport, tools = 0, prompts = 0, problem, warnings = [] }) => (
          <Entry
            key={name}
            name={name}
            tags={<span className={`tag ${TONES[status] ?? ""}`}>{named(t.serverStatus, status)}</span>}
            details={[tools + prompts > 0 && t.serverOffers(tools, prompts), transport, origin]}
          >
            <Problem text={problem} />
            {warnings.length > 0 && <p className="faint warn plain">{warnings.join("\n")}</p>}
          </Entry>
        ))}
      </Listing>
      <Sentence className="faint warn plain" text={value?.problems?.join("\n")} />
      {value?.more && <p className="faint">{t.andMore}</p>}
      <div className="cluster">
        <Button onClick={reload}>
          <RefreshCw /> {t.refresh}
        </Button>
      </div>
    </>
  );
}
