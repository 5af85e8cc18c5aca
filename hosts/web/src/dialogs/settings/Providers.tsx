import type { ListedProvider } from "@yuuki/client";
import { Plus } from "lucide-react";
import { useState } from "react";
import { named, t } from "../../labels";
import { useAction } from "../../parts/async";
import { Button, Problem } from "../../parts/controls";
import { client } from "../../state/connection";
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
  const [editing, setEditing] = useState<{ provider?: ListedProvider }>();
  const configured = Object.keys(stated?.providers ?? {});
  // A key can also be a search service's, or have outlasted its provider.
  const names = [...new Set([...configured, ...keys.filter(({ source }) => source).map((key) => key.provider)])];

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
              <Button className="quiet" aria-label={`${t.edit} ${name}`} onClick={() => setEditing({ provider })}>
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
        <Button disabled={!value} onClick={() => setEditing({})}>
          <Plus /> {t.addProvider}
        </Button>
      </div>
      {editing && value && (
        <ProviderDialog
          edited={editing.provider}
          all={value}
          unused={value.filter(({ name, auth }) => !names.includes(name) && auth && auth !== "chatgpt")}
          onClose={() => {
            setEditing(undefined);
            reload();
          }}
        />
      )}
    </>
  );
}

interface Props {
  all: ListedProvider[];
  onClose: () => void;
}

function ProviderDialog({ edited, unused, ...rest }: Props & { edited?: ListedProvider; unused: ListedProvider[] }) {
  const [name, setName] = useState(edited?.name ?? unused[0]?.name ?? OWN_SERVER);
  return (
    <Dialog title={edited ? `${t.edit} ${name}` : t.addProvider} onClose={rest.onClose}>
      {!edited && <ProviderSelect offered={unused} value={name} onChange={setName} />}
      <Editor key={name} provider={rest.all.find((each) => each.name === name)} {...rest} />
    </Dialog>
  );
}

function Editor({ provider, all, onClose }: Props & { provider?: ListedProvider }) {
  const form = useProviderForm(provider, all);
  const { run, busy, error } = useAction();
  return (
    <>
      <ProviderForm form={form} address />
      <Problem text={error} />
      <Actions onCancel={onClose}>
        <Button
          className="button primary"
          disabled={busy || !form.complete || !form.changed}
          onClick={() => run(() => form.save().then(onClose))}
        >
          {t.save}
        </Button>
      </Actions>
    </>
  );
}
