import { Unplug, X } from "lucide-react";
import { t } from "../labels";
import { IconButton } from "../parts/controls";
import { overBridge } from "../state/address";
import { client, useConnection } from "../state/connection";
import { dismiss, useToast } from "../state/toasts";
import { Label, Sentence } from "../text/Label";

export function Banner() {
  const { state, cause } = useConnection(({ status }) => status);
  if (state === "connected" || state === "connecting") return null;
  const text = !overBridge ? t.lostDaemon : state === "reconnecting" ? t.restarting : t.cannotRestart;
  return (
    <div className="banner" role="alert" data-testid="connection">
      <Unplug />
      <p className="grow plain" title={cause}>
        <Label text={text} />
        {overBridge && cause && `\n${cause}`}
      </p>
      <button type="button" onClick={() => client.reconnect()}>
        {t.retry}
      </button>
    </div>
  );
}

export function Toast() {
  const { text, failure } = useToast();
  if (!text) return null;
  return (
    <div className="below-banner">
      <div className="toast" role={failure ? "alert" : "status"}>
        <Sentence className={failure ? "bad" : ""} text={text} />
        <IconButton className="small" icon={X} label={t.close} onClick={dismiss} />
      </div>
    </div>
  );
}
