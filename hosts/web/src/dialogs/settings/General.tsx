import { useState } from "react";
import { goTo, MODIFIER } from "../../frame/shortcuts";
import { t } from "../../labels";
import { useAction } from "../../parts/async";
import { Button, Form, Pair, Problem, Select } from "../../parts/controls";
import { useFilePicker } from "../../parts/files";
import { setNotifications, useAttention } from "../../state/attention";
import { can, client, isAdmin } from "../../state/connection";
import { openAbove } from "../../state/dialogs";
import { shownChoices } from "../../state/place";
import { saveSettings, useSetup } from "../../state/setup";
import { Actions } from "../Dialog";
import { ModelDialog } from "../ModelDialog";
import { UpdateCheck } from "./UpdateCheck";

type Names = Record<string, { name: string }>;

const LANGUAGES: Names = { default: { name: t.browserLanguage }, en: { name: "English" }, zh: { name: "简体中文" } };

export function General() {
  const shortcuts = [
    [t.newLine, "Shift Enter"],
    [t.queue, "Alt Enter"],
    [t.stop, `${MODIFIER} .`],
    [t.search, `${MODIFIER} K`],
    [t.newSession, `${MODIFIER} Shift O`],
  ] as const;
  return (
    <>
      <Problem text={useSetup(({ error }) => error)} />
      {isAdmin() && <Defaults />}
      <section>
        <Notifications />
        <Import />
      </section>
      <section className="wide-only">
        <h3>{t.shortcuts}</h3>
        {shortcuts.map(([name, chord]) => (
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
    </>
  );
}

function Defaults() {
  const { model, mode, stated, modes = {}, reasoningLevels = {} } = useSetup();
  // Only what was changed here is saved, so that it cannot undo a change from elsewhere.
  const [changes, setChanges] = useState<Record<string, string | null>>({});
  const forget = () => setChanges({});
  const select = (setting: string, name: string, now: string | undefined, options: Names) => (
    <Pair name={name}>
      <Select
        aria-label={name}
        value={(setting in changes ? changes[setting] : now) ?? "default"}
        options={Object.entries(options).map(([value, label]) => [value, label.name])}
        onChange={(value) => setChanges({ ...changes, [setting]: value === "default" ? null : value })}
      />
    </Pair>
  );
  return (
    <section>
      <Pair name={t.defaultModel}>
        <Button onClick={() => openAbove(<ModelDialog forNewSessions />)}>
          <span className="clip">{model ?? t.chooseModel}</span>
        </Button>
      </Pair>
      <Form>
        {select("mode", t.newMode, mode, modes)}
        {select("reasoning", t.newReasoning, stated?.reasoning, reasoningLevels)}
        {select("language", t.language, stated?.language, LANGUAGES)}
        {Object.keys(changes).length > 0 && (
          <Actions verb={t.save} action={() => saveSettings(changes).then(forget)} onCancel={forget} />
        )}
      </Form>
    </section>
  );
}

function Notifications() {
  const state = useAttention(({ notifications }) => notifications);
  const hindrance = state === "blocked" ? t.notificationsBlocked : state === "missing" && t.notificationsMissing;
  return (
    <Pair name={t.notifications} hint={hindrance || t.notifyHint}>
      {!hindrance && (
        <Button onClick={() => setNotifications(state !== "on")}>{state === "on" ? t.turnOff : t.turnOn}</Button>
      )}
    </Pair>
  );
}

function Import() {
  const { run, busy, error } = useAction();
  const picker = useFilePicker(([file]) => file && run(() => read(file)));
  async function read(file: File) {
    if (file.size > (client.runtime?.limits.inputLineBytes ?? Infinity)) throw new Error(t.tooLarge(file.name));
    const workspace = shownChoices().workspace;
    const { sessionId } = await client.request("session.import", { text: await file.text(), workspace });
    goTo(sessionId);
  }
  return (
    <>
      <Pair name={t.importSession} hint={t.importHint}>
        <Button disabled={busy} onClick={picker.open}>
          {t.chooseFile}
        </Button>
        {picker.input}
      </Pair>
      <Problem text={error} />
    </>
  );
}
