import { ChevronDown, Folder } from "lucide-react";
import { Chooser } from "../dialogs/Dialog";
import { ModelDialog } from "../dialogs/ModelDialog";
import { WorkspaceDialog } from "../dialogs/WorkspaceDialog";
import { t } from "../labels";
import { folderName } from "../labels/format";
import { Button, Problem } from "../parts/controls";
import { isAdmin } from "../state/connection";
import { useChoices } from "../state/place";
import { lacksModel, useSetup } from "../state/setup";

export function Welcome() {
  const setup = useSetup();
  const { workspace, model } = useChoices();
  if (!setup.keys) return <div className="centre" />;
  if (lacksModel(setup) && !model) return <FirstStart />;
  return (
    <div className="centre">
      <span className="logo" />
      <h2>{t.welcome}</h2>
      <Chooser name={t.workspace} value={workspace} dialog={<WorkspaceDialog start={workspace} />} title={workspace}>
        <Folder />
        <span className="clip">{workspace ? folderName(workspace) : t.chooseWorkspace}</span>
        <ChevronDown />
      </Chooser>
      <Problem text={setup.error} />
      <div className="cluster wrap hints faint">
        {Object.entries(t.hints).map(([key, hint]) => (
          <span key={key}>
            <kbd>{key}</kbd> {hint}
          </span>
        ))}
      </div>
    </div>
  );
}

function FirstStart() {
  return (
    <div className="centre">
      <span className="logo" />
      <h2>{t.firstStart}</h2>
      <p>{isAdmin() ? t.firstStartText : t.firstStartElsewhere}</p>
      {isAdmin() && (
        <Button className="button primary" dialog={<ModelDialog />}>
          {t.setUpModel}
        </Button>
      )}
    </div>
  );
}
