import type { Run } from "@yuuki/client";
import { ArrowUp, ChevronDown, ListEnd, Square } from "lucide-react";
import { memo } from "react";
import { useShallow } from "zustand/react/shallow";
import { Chooser } from "../dialogs/Dialog";
import { ModeDialog } from "../dialogs/ModeDialog";
import { ModelDialog } from "../dialogs/ModelDialog";
import { ReasoningButton } from "../dialogs/ReasoningDialog";
import { t } from "../labels";
import { IconButton, WideButton } from "../parts/controls";
import { useConnected } from "../state/connection";
import { draftOf, isBlank, NEW, useDrafts } from "../state/drafts";
import { useChoices } from "../state/place";
import { lacksModel, useSetup } from "../state/setup";
import { AttachButton, Attachments } from "./Attachments";
import { commandIn } from "./actions";
import { DictateButton, DictationStatus } from "./DictationControls";
import { Editor } from "./Editor";
import { thenType } from "./focus";
import { shownQuestion, stop, submit, useStopping } from "./send";

/** What the buttons need to know of a draft. Most keys change none of it, and draw only the editor again. */
function outlineOf(draftKey: string) {
  const draft = draftOf(draftKey);
  const canSteer = draft.attachments.length === 0 && !draft.text.startsWith("!") && !commandIn(draft.text);
  return { attachments: draft.attachments, sendable: !isBlank(draft), canSteer, question: shownQuestion() };
}

export function Composer({ sessionId, run }: { sessionId?: string; run?: Run }) {
  const draftKey = sessionId ?? NEW;
  const { attachments, sendable, canSteer, question } = useDrafts(useShallow(() => outlineOf(draftKey)));
  const connected = useConnected();
  // Only for the buttons' names. The runtime decides.
  const steers = run && !run.kind && canSteer;
  const placeholder = question ? t.answerPlaceholder : run ? t.steerPlaceholder : t.placeholder;
  const stopping = useStopping(run);

  return (
    <fieldset className="composer">
      <DictationStatus />
      <Attachments draftKey={draftKey} attachments={attachments} />
      <Editor draftKey={draftKey} placeholder={placeholder} />
      <div className="toolbar">
        <AttachButton />
        <Choices />
        <span className="grow" />
        {question && sendable && <span className="tag">{t.answering}</span>}
        {steers && sendable && (
          <WideButton className="quiet fixed" icon={ListEnd} label={t.queue} onClick={() => submit({ queue: true })} />
        )}
        <DictateButton />
        {run && (
          <IconButton
            className="round stop"
            data-testid="stop"
            icon={Square}
            label={stopping ? t.runStatus.cancelling : t.stop}
            disabled={stopping || !connected}
            onClick={thenType(stop)}
          />
        )}
        <IconButton
          className="round primary"
          icon={ArrowUp}
          label={question ? t.sendAnswer : steers ? t.steer : run ? t.queue : t.send}
          disabled={!sendable}
          onClick={() => submit({ queue: false })}
        />
      </div>
    </fieldset>
  );
}

const Choices = memo(() => {
  const setup = useSetup();
  const { mode, model } = useChoices();
  const modeName = mode ? (setup.modes?.[mode]?.name ?? mode) : t.mode;
  const modeTone = mode === "full" ? "danger" : "";
  const modelName = model?.slice(model.indexOf("/") + 1) ?? (lacksModel(setup) ? t.chooseModel : t.defaultModel);
  return (
    <>
      <Chooser name={t.mode} value={modeName} dialog={<ModeDialog />} className={`quiet fixed ${modeTone}`}>
        {modeName} <ChevronDown />
      </Chooser>
      <Chooser name={t.model} value={modelName} dialog={<ModelDialog />} className="quiet" title={model}>
        <span className="clip">{modelName}</span> <ChevronDown />
      </Chooser>
      <ReasoningButton />
    </>
  );
});
