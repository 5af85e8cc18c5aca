import { isActive, type Run } from "@yuuki/client";
import { Undo2 } from "lucide-react";
import { Retry } from "../composer/Retry";
import { useStopping } from "../composer/send";
import { ModelDialog } from "../dialogs/ModelDialog";
import { named, t } from "../labels";
import { CopyButton } from "../parts/CopyButton";
import { Button } from "../parts/controls";
import { Counts } from "../review/FileChange";
import { ReviewDialog } from "../review/ReviewDialog";
import { UndoDialog } from "../review/UndoDialog";
import { client } from "../state/connection";
import { useUnsettled } from "../state/records";
import { useRequests } from "../state/requests";
import { Sentence } from "../text/Label";
import { marks } from "./marks";
import { Status } from "./Status";

const MENDED_BY_THE_MODEL_DIALOG = ["no_model", "missing_key", "auth", "unknown_model", "unknown_provider"];

/** A run's last row: what it is doing, or how it ended. */
export function Ending({ run }: { run: Run }) {
  const { error, changes, ending } = run;
  const asks = useRequests(run.sessionId).length > 0 && run.status === "running";
  const status = useStopping(run) ? "cancelling" : asks ? "waiting" : run.status;
  const idle = !useUnsettled(run.sessionId).some(isActive);
  // The sentence for a plain stop or interruption begins with the status.
  const saysStatus = !error && !run.reason && ending;
  const text = saysStatus || named({ ...t.status, ...t.runStatus }, status);
  return (
    <div className="ending" {...marks(run)}>
      <div className="cluster">
        <span className="cluster wrap grow">
          <Status status={status === "cancelling" ? "running" : status} text={text} />
          {changes && (
            <Button className="link" dialog={<ReviewDialog sessionId={run.sessionId} from={run.id} />}>
              <span>
                {t.filesChanged(changes.files)}
                {changes.added + changes.removed > 0 && t.comma}
                <Counts {...changes} />
              </span>
            </Button>
          )}
          <span className="faint">{run.spent}</span>
        </span>
        <span className="cluster">
          {run.answer && <CopyButton text={async () => (await client.readWhole(run, ["answer"])).answer ?? ""} />}
          {idle && (
            <Button className="quiet" dialog={<UndoDialog run={run} />}>
              <Undo2 /> {t.undo}
            </Button>
          )}
        </span>
      </div>
      {!saysStatus && <Sentence className={error ? "problem plain" : "faint plain"} text={ending} />}
      <div className="cluster wrap remedies">
        <Retry after={run} />
        {error && MENDED_BY_THE_MODEL_DIALOG.includes(error.code) && (
          <Button dialog={<ModelDialog />}>{t.setUpModel}</Button>
        )}
      </div>
    </div>
  );
}
