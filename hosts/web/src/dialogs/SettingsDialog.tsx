import type { Notice, Op } from "@yuuki/client";
import { Activity, type ComponentType, useState } from "react";
import { t } from "../labels";
import { Button } from "../parts/controls";
import { can } from "../state/connection";
import { openDialog } from "../state/dialogs";
import { Dialog } from "./Dialog";
import { Devices } from "./settings/Devices";
import { General } from "./settings/General";
import { Grants } from "./settings/Grants";
import { Providers } from "./settings/Providers";
import { Servers } from "./settings/Servers";
import { Trust, useWaitsForTrust } from "./settings/Trust";

export type Tab = keyof typeof t.tabs;

/** A tab is there only for a device that may use its command. */
const TABS: Record<Tab, { Page: ComponentType; needs: Op }> = {
  general: { Page: General, needs: "settings.get" },
  providers: { Page: Providers, needs: "provider.save" },
  grants: { Page: Grants, needs: "grant.list" },
  trust: { Page: Trust, needs: "trust.list" },
  servers: { Page: Servers, needs: "mcp.list" },
  devices: { Page: Devices, needs: "device.list" },
};

export const openSettings = (tab: Tab = "general") => openDialog(<SettingsDialog key={tab} first={tab} />);

function SettingsDialog({ first }: { first: Tab }) {
  const [shown, setShown] = useState(first);
  const { Page } = TABS[shown];
  const tabs = (Object.keys(TABS) as Tab[])
    .filter((tab) => can(TABS[tab].needs))
    .map((tab) => (
      <Button key={tab} className="quiet" aria-pressed={tab === shown} onClick={() => setShown(tab)}>
        {t.tabs[tab]}
      </Button>
    ));
  return (
    <Dialog title={t.settings} size="tabbed" tabs={<nav className="tabs">{tabs}</nav>}>
      {/* Only this tab has choices that wait to be saved. The others ask afresh each time they are shown. */}
      <Activity mode={shown === "general" ? "visible" : "hidden"}>
        <General />
      </Activity>
      {shown !== "general" && <Page />}
    </Dialog>
  );
}

/** Under a notice about an extension, for as long as something in its project waits for trust. */
export function TrustLink({ notice }: { notice: Notice }) {
  const waits = useWaitsForTrust(notice);
  if (!waits) return null;
  return (
    <Button className="link" onClick={() => openSettings("trust")}>
      {t.reviewTrust}
    </Button>
  );
}
