import type { Pairing } from "@yuuki/client";
import { Plus } from "lucide-react";
import { useState } from "react";
import { renderSVG } from "uqr";
import { t } from "../../labels";
import { when } from "../../labels/format";
import { CopyButton } from "../../parts/CopyButton";
import { Button, Checkbox, Field, Form } from "../../parts/controls";
import { client } from "../../state/connection";
import { openAbove, useClose } from "../../state/dialogs";
import { recall } from "../../state/storage";
import { Sentence } from "../../text/Label";
import { Actions, ConfirmButton, Dialog } from "../Dialog";
import { Entry, Listing, useListed } from "./Listing";

const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

export function Devices() {
  const { value, error, reload } = useListed(() => client.request("device.list"));
  const own = recall("device");
  return (
    <>
      <Listing error={error} empty={t.noDevices}>
        {value?.devices.map(({ id, name, admin, created }) => (
          <Entry
            key={id}
            name={name}
            tags={id === own && <span className="tag good">{t.thisDevice}</span>}
            details={[admin && t.admin, t.pairedOn(when(created))]}
            actions={
              <ConfirmButton
                verb={t.unpair}
                subject={name}
                warning={`${id === own ? `${t.revokeOwnWarning}\n` : ""}${t.revokeDeviceWarning}`}
                action={() => client.request("device.revoke", { deviceId: id }).then(reload)}
              />
            }
          />
        ))}
      </Listing>
      <div className="cluster">
        <Button onClick={() => openAbove(<PairDialog />, reload)}>
          <Plus /> {t.pairDevice}
        </Button>
      </div>
    </>
  );
}

function PairDialog() {
  const [name, setName] = useState("");
  const [admin, setAdmin] = useState(false);
  const [pairing, setPairing] = useState<Pairing>();
  const make = async () => setPairing(await client.request("device.pair", { admin, name: name.trim() || undefined }));
  return (
    <Dialog title={t.pairDevice}>
      {pairing ? (
        <Invitation pairing={pairing} />
      ) : (
        <Form className="stack">
          <Field name={t.deviceName} placeholder={t.deviceNamePlaceholder} value={name} onChange={setName} />
          <Checkbox checked={admin} onChange={setAdmin}>
            {t.asAdmin}
          </Checkbox>
          <p className="faint">{t.adminHint}</p>
          <Actions verb={t.makeCode} action={make} />
        </Form>
      )}
    </Dialog>
  );
}

function Invitation({ pairing: { url, code, expires } }: { pairing: Pairing }) {
  const close = useClose();
  const link = new URL(`/#pair=${code}`, url);
  const picture = `data:image/svg+xml,${encodeURIComponent(renderSVG(link.href, { border: 4 }))}`;
  return (
    <>
      <div className="invitation">
        <img src={picture} alt={t.qrCode} width={190} height={190} />
        <b className="mono">{code}</b>
        <p className="faint">{t.scanCode(when(expires))}</p>
        <div className="cluster">
          <code data-testid="pairing-link">{link.href}</code>
          <CopyButton text={() => link.href} />
        </div>
      </div>
      {LOOPBACK.test(link.hostname) && <Sentence className="faint warn" text={t.onlyThisMachine} />}
      <div className="actions cluster">
        <Button className="button primary" onClick={close}>
          {t.done}
        </Button>
      </div>
    </>
  );
}
