import { Check, Mic, X } from "lucide-react";
import { named, t } from "../labels";
import { IconButton } from "../parts/controls";
import { can, useConnected } from "../state/connection";
import { cancelDictation, finishDictation, startDictation, useDictation } from "./dictation";
import { thenType } from "./focus";
import { shownQuestion } from "./send";

export function DictateButton() {
  const connected = useConnected();
  const { state, listening } = useDictation();
  const active = state !== undefined;
  if (!can("speech.start")) return null;
  return (
    <IconButton
      className={active ? "round dictating" : "round"}
      icon={active ? Check : Mic}
      label={active ? t.finishDictation : t.dictate}
      disabled={active ? !listening : !connected}
      onClick={thenType(active ? finishDictation : () => startDictation(shownQuestion()))}
    />
  );
}

/** In every session, so that an open microphone is never out of sight. */
export function DictationStatus() {
  const { state, note, partial } = useDictation();
  if (state === undefined) return null;
  return (
    <div className="dictation" data-testid="dictation" data-status={state}>
      <div className="cluster">
        <Mic className={state === "recording" ? "danger" : ""} />
        <span className="grow" role="status">
          {named(t.dictationStates, state)} <span className="faint">{note}</span>
        </span>
        <IconButton className="small" icon={X} label={t.cancelDictation} onClick={thenType(cancelDictation)} />
      </div>
      {partial && <p>{partial}</p>}
    </div>
  );
}
