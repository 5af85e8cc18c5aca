import { LoaderCircle } from "lucide-react";
import { Dock } from "../composer/Dock";
import { t } from "../labels";
import { Button } from "../parts/controls";
import { useConnection } from "../state/connection";
import { Dialogs } from "../state/dialogs";
import { usePlace } from "../state/place";
import { Transcript } from "../transcript/Transcript";
import { Banner, Toast } from "./Alerts";
import { Header } from "./Header";
import { Pairing } from "./Pairing";
import { Sidebar } from "./Sidebar";
import { TabTitle } from "./TabTitle";
import { Welcome } from "./Welcome";

export function App() {
  const { unpaired, links, status } = useConnection();
  if (unpaired) return <Pairing why={unpaired.why} />;
  if (links > 0) return <Workbench offline={status.state !== "connected"} />;
  if (status.state !== "connecting") return <Banner />;
  return (
    <div className="centre faint" role="status" aria-label={t.connecting}>
      <LoaderCircle className="spin" />
    </div>
  );
}

function Workbench({ offline }: { offline: boolean }) {
  const { sessionId, toolsOnly, drawer } = usePlace();

  return (
    <div className={drawer ? "app drawer-open" : "app"} data-offline={offline}>
      <TabTitle sessionId={sessionId} />
      <Sidebar />
      <Button className="scrim" aria-label={t.close} onClick={() => usePlace.setState({ drawer: false })} />
      <main inert={drawer}>
        <Header sessionId={sessionId} />
        <Banner />
        <Toast />
        {sessionId ? (
          <Transcript key={`${sessionId} ${toolsOnly}`} sessionId={sessionId} toolsOnly={toolsOnly} />
        ) : (
          <Welcome />
        )}
        <Dock sessionId={sessionId} />
      </main>
      <Dialogs />
    </div>
  );
}
