/** A provider's address and key while they are typed. They can be tried, and only `save` stores them. */

import type { ListedModel, ListedProvider } from "@yuuki/client";
import { useState } from "react";
import { t } from "../labels";
import { useAction } from "../parts/async";
import { Button, Field, Form, Input, type Option, Problem } from "../parts/controls";
import { client, isAdmin } from "../state/connection";
import { refreshSetup, useSetup } from "../state/setup";
import { messageOf } from "../state/toasts";
import { Sentence } from "../text/Label";

const WIRES = {
  "openai-chat": "OpenAI Chat Completions",
  "openai-responses": "OpenAI Responses",
  anthropic: "Anthropic Messages",
  gemini: "Gemini",
};

// Unlike `new URL`, a link takes an address that is only half typed.
const originOf = (href: string) => Object.assign(document.createElement("a"), { href }).origin;

/** `provider` is absent for one that is being added. */
export function useProviderForm(provider: ListedProvider | undefined, all: ListedProvider[]) {
  const stored = { name: provider?.name ?? "", url: provider?.baseUrl ?? "", wire: provider?.wire ?? "openai-chat" };
  const [typed, setTyped] = useState({ ...stored, key: "" });
  // An outcome, or a warning, counts only for the very values that were tried.
  const [tried, setTried] = useState<object>();
  const [warned, setWarned] = useState<object>();
  const trial = useAction<ListedModel[]>();
  const { value: models, error } = tried === typed ? trial : {};
  const [name, url] = [typed.name.trim(), typed.url.trim()];
  const hasKey = useSetup(({ keys }) => keys?.some((each) => each.provider === provider?.name && each.source));
  const changes = {
    baseUrl: url === stored.url ? undefined : url,
    wire: typed.wire === stored.wire ? undefined : typed.wire,
    key: typed.key.trim() || undefined,
  };

  const changed = Object.values(changes).some((value) => value !== undefined);

  function command() {
    if (!provider && all.some((each) => each.name === name)) throw new Error(t.nameTaken(name));
    return { provider: name, ...changes };
  }

  const list = async () => (await client.request("model.list", command())).models ?? [];

  function connect() {
    setTried(typed);
    trial.run(list);
  }

  async function save() {
    if (!changed) return;
    // A key that is replaced cannot be had back, so the new one has to work, or be confirmed twice.
    if (hasKey && changes.key && !models && warned !== typed) {
      await list().catch((error) => {
        setWarned(typed);
        setTried(undefined);
        throw new Error(`${messageOf(error)}\n\n${t.keyUnproven}`);
      });
    }
    await client.request("provider.save", command());
    await refreshSetup();
  }

  return {
    ...{ provider, typed, name, hasKey, changed, models, error, connect, save },
    busy: trial.busy,
    complete: name !== "" && (url !== "" || (provider !== undefined && !provider.baseUrl)),
    moved: provider !== undefined && originOf(url) !== originOf(stored.url),
    /** The props of the control for one of the values. */
    bind: (field: keyof typeof typed) => ({
      value: typed[field],
      onChange: (value: string) => setTyped({ ...typed, [field]: value }),
    }),
  };
}

/** The value of the choice to add a server. */
export const OWN_SERVER = "";

type SelectProps = { offered: ListedProvider[]; value?: string; onChange: (name: string) => void };

export function ProviderSelect({ offered, ...rest }: SelectProps) {
  const options = offered.map(({ name, label }): Option => [name, label ?? name]);
  return <Field name={t.provider} options={isAdmin() ? [...options, [OWN_SERVER, t.ownServer]] : options} {...rest} />;
}

export function ProviderForm({ form, address }: { form: ReturnType<typeof useProviderForm>; address: boolean }) {
  const { provider, typed, bind } = form;
  const takesKey = isAdmin() && (!provider || provider.auth === "api_key" || Boolean(provider.keyVariables?.length));
  // A stored key is never sent to another server.
  const keyStays = form.hasKey && form.moved;
  const connect = (
    <Button type="submit" disabled={form.busy || !form.complete}>
      {form.busy ? t.connecting : t.connect}
    </Button>
  );
  return (
    <Form className="stack" onSubmit={form.connect}>
      {!provider && <Field name={t.serverName} placeholder="lab" {...bind("name")} />}
      {address && <Field name={t.baseUrl} inputMode="url" placeholder="http://127.0.0.1:8080/v1" {...bind("url")} />}
      {address && typed.wire in WIRES && <Field name={t.wire} options={Object.entries(WIRES)} {...bind("wire")} />}
      {takesKey ? (
        <div className="field">
          <label htmlFor="key">{t.apiKey}</label>
          <div className="cluster">
            <Input
              id="key"
              type="password"
              autoComplete="off"
              placeholder={form.hasKey && !form.moved ? t.keyPresent : t.keyAbsent}
              {...bind("key")}
            />
            {connect}
          </div>
          <p className={keyStays ? "faint warn" : "faint"}>{keyStays ? t.keyForNewAddress : t.keyHint}</p>
        </div>
      ) : (
        connect
      )}
      <Problem text={form.error} />
      <Sentence className="good" role="status" text={form.models && t.connected(form.models.length)} />
    </Form>
  );
}
