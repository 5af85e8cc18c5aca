import { useState } from "react";
import { t } from "../labels";
import { useAction } from "../parts/async";
import { Button, CodeInput, Field, Form, Problem } from "../parts/controls";
import { pairWith } from "../state/connection";
import { deviceName } from "../state/device";
import { Sentence } from "../text/Label";

export function Pairing({ why }: { why?: string }) {
  const [code, setCode] = useState("");
  const [name, setName] = useState(deviceName);
  const { run, busy, error } = useAction();
  return (
    <main className="centre">
      <span className="logo" />
      <h1>{t.pairTitle}</h1>
      <Sentence text={t.pairText} />
      <Form className="stack" onSubmit={() => run(() => pairWith(code, name.trim() || undefined))}>
        <CodeInput
          className="input mono pair-code"
          aria-label={t.pairCode}
          placeholder="XXXXX-XXXXX"
          autoComplete="one-time-code"
          autoFocus
          value={code}
          onChange={setCode}
        />
        <Field name={t.deviceName} value={name} onChange={setName} />
        <Button type="submit" className="button primary" disabled={busy || !code.trim()}>
          {t.pair}
        </Button>
        <Problem text={error ?? why} />
      </Form>
    </main>
  );
}
