import type { ListedProvider } from "@yuuki/client";
import { Plus } from "lucide-react";
import { useState } from "react";
import { named, t } from "../../labels";
import { Button } from "../../parts/controls";
import { client } from "../../state/connection";
import { openAbove } from "../../state/dialogs";
import { refreshSetup, useSetup } from "../../state/setup";
import { Actions, ConfirmButton, Dialog } from "../Dialog";
import { OWN_SERVER, ProviderForm, ProviderSelect, useProviderForm } from "../ProviderForm";
import { Entry, Listing, useListed } from "./Listing";

export function Providers() {
  const { value, error, reload } = useListed(async () => {
    await refreshSetup();
    return (await client.request("model.list")).providers;
  });
  const { keys = [], stated, model } = useSetup();
  const configured = Object.keys(stated?.providers ?? {});
  // A key can also be a search service's, or have outlasted its provider.
  const names = [...new Set([...configured, ...keys.filter(({ source }) => source).map((key) => key.provider)])];

  function edit(edited?: ListedProvider) {
    const all = value ?? [];
    const unused = all.filter(({ name, auth }) => !names.includes(name) && auth && auth !== "chatgpt");
    openAbove(<ProviderDialog edited={edited} all={all} unused={unused} />, reload);
  }

  function entry(name: string) {
    const provider = value?.find((each) => each.name === name);
    const key = keys.find((each) => each.provider === name);
    const warning = [
      t.removeProviderWarning(name),
      model?.startsWith(`${name}/`) && t.removesDefault,
      key?.inEnvironment && t.keyStays(key.variable ?? ""),
    ];
    return (
      <Entry
        key={name}
        name={name}
        tags={<span className="tag">{key?.source ? named(t.keySources, key.source) : t.noKey}</span>}
        details={[provider?.baseUrl]}
        actions={
          <>
            {provider && (
              <Button className="quiet" aria-label={`${t.edit} ${name}`} onClick={() => edit(provider)}>
                {t.edit}
              </Button>
            )}
            {(configured.includes(name) || key?.stored || key?.source === "host") && (
              <ConfirmButton
                verb={t.remove}
                subject={name}
                warning={warning.filter(Boolean).join("\n")}
                action={() => client.request("provider.remove", { provider: name }).then(reload)}
              />
            )}
          </>
        }
      />
    );
  }

  return (
    <>
      <Listing error={error} empty={t.noProviders}>
        {value && names.map(entry)}
      </Listing>
      <div className="cluster">
        <Button disabled={!value} onClick={() => edit()}>
          <Plus /> {t.addProvider}
        </Button>
      </div>
    </>
  );
}

interface Props {
  edited?: ListedProvider;
  all: ListedProvider[];
  unused: ListedProvider[];
}

function ProviderDialog({ edited, all, unused }: Props) {
  const [name, setName] = useState(edited?.name ?? unused[0]?.name ?? OWN_SERVER);
  return (
    <Dialog title={edited ? `${t.edit} ${name}` : t.addProvider}>
      {!edited && <ProviderSelect offered={unused} value={name} onChange={setName} />}
      <Editor key={name} provider={all.find((each) => each.name === name)} all={all} />
    </Dialog>
  );
}

function Editor({ provider, all }: { provider?: ListedProvider; all: ListedProvider[] }) {
  const form = useProviderForm(provider, all);
  return (
    <>
      <ProviderForm form={form} address />
      <Actions verb={t.save} action={(close) => form.save().then(close)} disabled={!form.complete || !form.changed} />
    </>
  );
}
