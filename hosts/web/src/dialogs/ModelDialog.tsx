/** From no model at all to one that works: a provider, its key, and one of the models that it then lists. */

import type { ListedModel, ListedProvider } from "@yuuki/client";
import { useMount } from "ahooks";
import { Check } from "lucide-react";
import { useState } from "react";
import { t } from "../labels";
import { count } from "../labels/format";
import { useAnswer } from "../parts/async";
import { Button, Checkbox, Field, Form, Problem } from "../parts/controls";
import { client, isAdmin } from "../state/connection";
import { choose, shownChoices } from "../state/place";
import { saveSettings, useSetup } from "../state/setup";
import { Actions, Dialog } from "./Dialog";
import { ProviderForm, ProviderSelect, useProviderForm } from "./ProviderForm";

const modelNow = (forNewSessions: boolean) =>
  (!forNewSessions && shownChoices().model) || useSetup.getState().model || "";

/** With `forNewSessions`, it leaves the present session alone. */
export function ModelDialog({ forNewSessions = false }) {
  const { value, error } = useAnswer(() => client.request("model.list"), []);
  const keyed = () => useSetup.getState().keys?.find(({ source }) => source)?.provider;
  const [picked, pick] = useState(() => modelNow(forNewSessions).split("/")[0] || keyed());
  const name = picked ?? value?.providers[0]?.name;
  return (
    <Dialog title={t.chooseModel}>
      <Problem text={error} />
      {value && (
        <>
          <ProviderSelect offered={value.providers} value={name} onChange={pick} />
          <Choice key={name} name={name} all={value.providers} forNewSessions={forNewSessions} />
        </>
      )}
    </Dialog>
  );
}

/** `name` is the provider's. None has it if a server is being added. */
function Choice({ name, all, forNewSessions }: { name?: string; all: ListedProvider[]; forNewSessions: boolean }) {
  const current = modelNow(forNewSessions);
  const provider = all.find((each) => each.name === name);
  const form = useProviderForm(provider, all);
  const inUse = provider !== undefined && current.startsWith(`${provider.name}/`);
  const [typed, setModel] = useState(inUse ? current.slice(provider.name.length + 1) : provider?.defaultModel);
  const model = typed ?? form.models?.[0]?.id ?? "";
  const [asDefault, setAsDefault] = useState(forNewSessions || (isAdmin() && !useSetup.getState().model));

  useMount(() => void ((form.hasKey || inUse) && form.connect()));

  async function use(close: () => void) {
    await form.save();
    const id = `${form.name}/${model.trim()}`;
    if (asDefault) await saveSettings({ model: id });
    if (!forNewSessions) await choose({ model: id });
    close();
  }

  return (
    <>
      <ProviderForm form={form} address={!provider} />
      <Form className="stack">
        <Field name={t.model} value={model} onChange={setModel} />
        {form.models && <Offered models={form.models} typed={model} onPick={setModel} />}
        {isAdmin() && !forNewSessions && (
          <Checkbox checked={asDefault} onChange={setAsDefault}>
            {t.makeDefault}
          </Checkbox>
        )}
        <Actions verb={t.useModel} action={use} disabled={!form.complete || !model.trim()} />
      </Form>
    </>
  );
}

function Offered({ models, typed, onPick }: { models: ListedModel[]; typed: string; onPick: (id: string) => void }) {
  const fitting = models.filter(({ id }) => id.toLowerCase().includes(typed.toLowerCase()));
  const narrowed = fitting.length > 0 && !models.some(({ id }) => id === typed);
  return (
    <div className="list short">
      {(narrowed ? fitting : models).map(({ id, contextWindow }) => (
        <Button key={id} className="item" aria-pressed={id === typed} onClick={() => onPick(id)}>
          <span className="clip grow">{id}</span>
          {contextWindow ? <span className="faint">{count(contextWindow)}</span> : null}
          {id === typed && <Check />}
        </Button>
      ))}
    </div>
  );
}
