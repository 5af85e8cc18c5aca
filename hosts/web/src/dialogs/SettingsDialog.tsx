import { Trash2 } from "lucide-react";
import { MODIFIER } from "../frame/shortcuts";
import { named, t } from "../labels";
import { useAction } from "../parts/async";
import { IconButton } from "../parts/IconButton";
import { Pair } from "../parts/Pair";
import { Problem } from "../parts/Problem";
import { can, client } from "../state/connection";
import { refreshSetup, saveSettings, useSetup } from "../state/setup";
import { Dialog, openDialog } from "./Dialog";
import { MODES } from "./ModeDialog";
import { ModelDialog } from "./ModelDialog";
import { UpdateCheck } from "./UpdateCheck";

const SHORTCUTS = [
  [t.newLine, "Shift Enter"],
  [t.queue, "Alt Enter"],
  [t.stop, `${MODIFIER} .`],
  [t.search, `${MODIFIER} K`],
  [t.newSession, `${MODIFIER} Shift O`],
] as const;

export function SettingsDialog() {
  const setup = useSetup();
  const { run, error } = useAction();
  const keys = setup.keys?.filter(({ source }) => source) ?? [];
  const chooseModel = () => openDialog(<ModelDialog />);
  return (
    <Dialog title={t.settings}>
      <Problem text={error ?? setup.error} />
      {can("settings.save") && (
        <section>
          <h3>{t.defaults}</h3>
          <Pair name={t.model}>
            <button type="button" className="button" onClick={() => openDialog(<ModelDialog forNewSessions />)}>
              <span className="clip">{setup.model ?? t.chooseModel}</span>
            </button>
          </Pair>
          <Pair name={t.mode}>
            <select
              className="input"
              aria-label={t.mode}
              value={setup.mode}
              onChange={({ target }) => run(() => saveSettings({ mode: target.value }))}
            >
              {MODES.map((mode) => (
                <option key={mode} value={mode}>
                  {t.modes[mode]}
                </option>
              ))}
            </select>
          </Pair>
        </section>
      )}
      {can("key.set") && (
        <section>
          <h3>{t.keys}</h3>
          {keys.map(({ provider, source }) => (
            <Pair key={provider} name={provider}>
              {named(t.keySources, source ?? "")}
              {source !== "environment" && (
                <IconButton
                  className="small"
                  icon={Trash2}
                  label={`${t.remove} ${provider}`}
                  onClick={() => run(() => client.request("key.delete", { provider }).then(refreshSetup))}
                />
              )}
            </Pair>
          ))}
          <Pair name={keys.length ? "" : t.noKeys}>
            <button type="button" className="button" onClick={chooseModel}>
              {t.addKey}
            </button>
          </Pair>
        </section>
      )}
      <section className="wide-only">
        <h3>{t.shortcuts}</h3>
        {SHORTCUTS.map(([name, chord]) => (
          <Pair key={name} name={name}>
            <kbd>{chord}</kbd>
          </Pair>
        ))}
      </section>
      <section>
        <h3>{t.about}</h3>
        <Pair name="Yuuki">{client.runtime?.version}</Pair>
        {can("update.check") && <UpdateCheck />}
      </section>
    </Dialog>
  );
}
