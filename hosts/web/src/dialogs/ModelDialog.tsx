/** From no model at all to one that works: a provider, its key, and one of the models that it then lists. */
import type { ListedModel, ListedProvider } from "@yuuki/client";
import { Check } from "lucide-react";
import { useEffect, useState } from "react";
import { t } from "../labels";
import { count } from "../labels/format";
import { useAction, useAnswer } from "../parts/async";
import { Form } from "../parts/Form";
import { Problem } from "../parts/Problem";
import { can, client, isAdmin } from "../state/connection";
import { choose, usePlace } from "../state/place";
import { refreshSetup, saveSettings, useSetup } from "../state/setup";
import { Actions, closeDialog, Dialog } from "./Dialog";

const OWN_SERVER = "";

function currentModel(forNewSessions: boolean): string {
  if (forNewSessions) return useSetup.getState().model ?? "";
  const { sessionId = "", next } = usePlace.getState();
  const session = client.view.get(sessionId);
  return (session?.type === "session" ? session.model : next.model) ?? useSetup.getState().model ?? "";
}

export function ModelDialog({ forNewSessions = false }) {
  const { value, error } = useAnswer(() => client.request("model.list"), []);
  const keyed = useSetup(({ keys }) => keys?.find(({ source }) => source)?.provider);
  const [picked, pick] = useState<string>();
  const name = picked ?? (currentModel(forNewSessions).split("/")[0] || keyed || value?.providers[0]?.name);
  return (
    <Dialog title={t.chooseModel}>
      <Problem text={error} />
      {value && (
        <>
          <label className="field">
            <span>{t.provider}</span>
            <select className="input" value={name} onChange={(event) => pick(event.target.value)}>
              {value.providers.map((provider) => (
                <option key={provider.name}>{provider.name}</option>
              ))}
              {isAdmin() && <option value={OWN_SERVER}>{t.ownServer}</option>}
            </select>
          </label>
          <Provider
            key={name}
            forNewSessions={forNewSessions}
            provider={value.providers.find((each) => each.name === name)}
            onTouched={() => pick(name)}
          />
        </>
      )}
    </Dialog>
  );
}

interface ProviderProps {
  /** Absent for a server that is yet to be added. */
  provider?: ListedProvider;
  forNewSessions: boolean;
  onTouched: () => void;
}

function Provider({ provider, forNewSessions, onTouched }: ProviderProps) {
  const setup = useSetup();
  const [server, setServer] = useState({ name: "", url: "" });
  const name = provider?.name ?? server.name.trim();
  const [key, setKey] = useState("");
  const [model, setModel] = useState(() => {
    const current = currentModel(forNewSessions);
    return current.startsWith(`${name}/`) ? current.slice(name.length + 1) : (provider?.defaultModel ?? "");
  });
  const [asDefault, setAsDefault] = useState(forNewSessions || (isAdmin() && !setup.model));
  const [models, setModels] = useState<ListedModel[]>();
  // Apart, so that a provider that is slow to list its models does not hold up a typed one.
  const [listing, using] = [useAction(), useAction()];
  const hasKey = setup.keys?.some((each) => each.provider === name && each.source);
  const named = provider !== undefined || (name !== "" && server.url.trim() !== "");

  async function store() {
    onTouched();
    if (!provider) await saveSettings({ providers: { [name]: { base_url: server.url.trim() } } });
    if (!key.trim()) return;
    await client.request("key.set", { provider: name, key });
    setKey("");
    await refreshSetup();
  }

  async function connect() {
    setModels(undefined);
    await store();
    const { models = [] } = await client.request("model.list", { provider: name });
    setModels(models);
    setModel((typed) => typed || (models[0]?.id ?? ""));
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: only when the provider is chosen
  useEffect(() => {
    if (hasKey || currentModel(forNewSessions).startsWith(`${name}/`)) void listing.run(connect);
  }, []);

  async function use() {
    await store();
    const id = `${name}/${model.trim()}`;
    if (asDefault) await saveSettings({ model: id });
    if (!forNewSessions) await choose({ model: id });
    closeDialog();
  }

  const connectButton = (
    <button type="submit" className="button" disabled={listing.busy || !named}>
      {listing.busy ? t.connecting : t.connect}
    </button>
  );
  return (
    <>
      <Form className="stack" onSubmit={() => listing.run(connect)}>
        {!provider && (
          <>
            <label className="field">
              <span>{t.serverName}</span>
              <input
                className="input"
                placeholder="lab"
                value={server.name}
                onChange={(event) => setServer({ ...server, name: event.target.value })}
              />
            </label>
            <label className="field">
              <span>{t.baseUrl}</span>
              <input
                className="input"
                inputMode="url"
                placeholder="http://127.0.0.1:8080/v1"
                value={server.url}
                onChange={(event) => setServer({ ...server, url: event.target.value })}
              />
            </label>
          </>
        )}
        {can("key.set") && (!provider || provider.auth === "api_key" || provider.keyVariables?.length) ? (
          <div className="field">
            <label htmlFor="key">{t.apiKey}</label>
            <div className="cluster">
              <input
                id="key"
                className="input"
                type="password"
                autoComplete="off"
                placeholder={hasKey ? t.keyPresent : t.keyAbsent}
                value={key}
                onChange={(event) => setKey(event.target.value)}
              />
              {connectButton}
            </div>
            <p className="faint">{t.keyHint}</p>
          </div>
        ) : (
          connectButton
        )}
      </Form>
      <Problem text={using.error ?? listing.error} />
      <Form className="stack" onSubmit={() => using.run(use)}>
        <label className="field">
          <span>{t.model}</span>
          <input
            className="input"
            spellCheck={false}
            autoCapitalize="off"
            value={model}
            onChange={(event) => setModel(event.target.value)}
          />
        </label>
        {models && <Offered models={models} typed={model} onPick={setModel} />}
        {isAdmin() && !forNewSessions && (
          <label className="cluster">
            <input type="checkbox" checked={asDefault} onChange={(event) => setAsDefault(event.target.checked)} />
            {t.makeDefault}
          </label>
        )}
        <Actions>
          <button type="submit" className="button primary" disabled={using.busy || !named || !model.trim()}>
            {t.useModel}
          </button>
        </Actions>
      </Form>
    </>
  );
}

function Offered({ models, typed, onPick }: { models: ListedModel[]; typed: string; onPick: (id: string) => void }) {
  const fitting = models.filter(({ id }) => id.toLowerCase().includes(typed.toLowerCase()));
  const narrowed = fitting.length > 0 && !models.some(({ id }) => id === typed);
  return (
    <div className="field">
      <p className="good" role="status">
        {t.connected(models.length)}
      </p>
      <div className="list short">
        {(narrowed ? fitting : models).map(({ id, contextWindow }) => (
          <button key={id} type="button" className="item" aria-pressed={id === typed} onClick={() => onPick(id)}>
            <span className="clip grow">{id}</span>
            {contextWindow ? <span className="faint">{count(contextWindow)}</span> : null}
            {id === typed && <Check />}
          </button>
        ))}
      </div>
    </div>
  );
}
