/** A provider's address and key while they are typed. They can be tried, and only `save` stores them. */
import type { ListedModel, ListedProvider } from "@yuuki/client";
import { useState } from "react";
import { t } from "../labels";
import { useAction } from "../parts/async";
import { Button, Field, Form, Input, type Option, Problem, Select } from "../parts/controls";
import { client, isAdmin } from "../state/connection";
import { refreshSetup, useSetup } from "../state/setup";
import { messageOf } from "../state/toasts";

const WIRES = {
  "openai-chat": "OpenAI Chat Completions",
  "openai-responses": "OpenAI Responses",
  anthropic: "Anthropic Messages",
  gemini: "Gemini",
};

function originOf(url: string): string | undefined {
  try {
    return new URL(url).origin;
  } catch {
    return undefined;
  }
}

/** `provider` is absent for one that is being added. */
export function useProviderForm(provider: ListedProvider | undefined, all: ListedProvider[]) {
  const stored = { name: provider?.name ?? "", url: provider?.baseUrl ?? "", wire: provider?.wire ?? "openai-chat" };
  const [typed, setTyped] = useState({ ...stored, key: "" });
  // An outcome counts only for the very values that were tried.
  const [tried, setTried] = useState<{ typed: object; models?: ListedModel[]; error?: string; warned?: boolean }>();
  const outcome = tried?.typed === typed ? tried : undefined;
  const trying = useAction();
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

  const succeed = (models: ListedModel[]) => setTried({ typed, models });
  const fail = (error: unknown) => setTried({ typed, error: messageOf(error) });

  async function save() {
    if (!changed) return;
    // A key that is replaced cannot be had back, so the new one has to work, or be confirmed twice.
    if (hasKey && changes.key && !outcome?.models && !outcome?.warned) {
      await list().catch((error) => {
        setTried({ typed, warned: true });
        throw new Error(`${messageOf(error)}\n\n${t.keyUnproven}`);
      });
    }
    await client.request("provider.save", command());
    await refreshSetup();
  }

  return {
    ...{ provider, typed, name, hasKey, changed, save },
    models: outcome?.models,
    error: outcome?.error,
    busy: trying.busy,
    complete: name !== "" && (url !== "" || (provider !== undefined && !provider.baseUrl)),
    moved: provider !== undefined && originOf(url) !== originOf(stored.url),
    edit: (change: Partial<typeof typed>) => setTyped({ ...typed, ...change }),
    connect: () => trying.run(() => list().then(succeed, fail)),
  };
}

/** The value of the choice to add a server. */
export const OWN_SERVER = "";

type SelectProps = { offered: ListedProvider[]; value?: string; onChange: (name: string) => void };

export function ProviderSelect({ offered, ...rest }: SelectProps) {
  const options = offered.map(({ name, label }): Option => [name, label ?? name]);
  return (
    <label className="field">
      <span>{t.provider}</span>
      <Select options={isAdmin() ? [...options, [OWN_SERVER, t.ownServer]] : options} {...rest} />
    </label>
  );
}

export function ProviderForm({ form, address }: { form: ReturnType<typeof useProviderForm>; address: boolean }) {
  const { provider, typed, edit } = form;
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
      {!provider && (
        <Field name={t.serverName} placeholder="lab" value={typed.name} onChange={(name) => edit({ name })} />
      )}
      {address && (
        <Field
          name={t.baseUrl}
          inputMode="url"
          placeholder="http://127.0.0.1:8080/v1"
          value={typed.url}
          onChange={(url) => edit({ url })}
        />
      )}
      {address && typed.wire in WIRES && (
        <label className="field">
          <span>{t.wire}</span>
          <Select value={typed.wire} options={Object.entries(WIRES)} onChange={(wire) => edit({ wire })} />
        </label>
      )}
      {takesKey ? (
        <div className="field">
          <label htmlFor="key">{t.apiKey}</label>
          <div className="cluster">
            <Input
              id="key"
              type="password"
              autoComplete="off"
              placeholder={form.hasKey && !form.moved ? t.keyPresent : t.keyAbsent}
              value={typed.key}
              onChange={(key) => edit({ key })}
            />
            {connect}
          </div>
          <p className={keyStays ? "faint warn" : "faint"}>{keyStays ? t.keyForNewAddress : t.keyHint}</p>
        </div>
      ) : (
        connect
      )}
      <Problem text={form.error} />
      {form.models && (
        <p className="good" role="status">
          {t.connected(form.models.length)}
        </p>
      )}
    </Form>
  );
}
