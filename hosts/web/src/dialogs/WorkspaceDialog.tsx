import { CornerLeftUp, Folder } from "lucide-react";
import { useState } from "react";
import { t } from "../labels";
import { folderName } from "../labels/format";
import { useAnswer } from "../parts/async";
import { Button, CodeInput, Form } from "../parts/controls";
import { client } from "../state/connection";
import { choose } from "../state/place";
import { useSessions } from "../state/records";
import { Actions, Dialog } from "./Dialog";

const RECENT = 5;
const TYPING_PAUSE_MS = 60;

export function WorkspaceDialog({ start = "" }: { start?: string }) {
  const [path, setPath] = useState(start);
  const list = () => client.request("path.list", { path: path.trim() || undefined });
  const { value: folder, error } = useAnswer(list, [path], TYPING_PAUSE_MS);
  const recent = [...new Set(useSessions().map((session) => session.worktree?.origin ?? session.workspace))];
  const enter = (name: string) => setPath(`${folder?.path.replace(/\/$/, "")}/${name}`);
  const use = async (close: () => void) => choose({ workspace: (await list()).path }).then(close);
  return (
    <Dialog title={t.chooseWorkspace}>
      <Form className="stack">
        <CodeInput className="input mono" aria-label={t.folderPath} value={path} onChange={setPath} />
        {recent.length > 0 && (
          <div className="cluster wrap">
            {recent.slice(0, RECENT).map((each) => (
              <Button key={each} className="tag" title={each} onClick={() => setPath(each)}>
                {folderName(each)}
              </Button>
            ))}
          </div>
        )}
        <div className="list">
          {folder?.parent && (
            <Button className="item" onClick={() => setPath(folder.parent ?? "")}>
              <CornerLeftUp /> {t.parentFolder}
            </Button>
          )}
          {folder?.folders.map((name) => (
            <Button key={name} className="item" onClick={() => enter(name)}>
              <Folder /> <span className="clip">{name}</span>
            </Button>
          ))}
          <p className="faint">{error ?? (folder?.more ? t.andMore : folder?.folders.length === 0 && t.noFolders)}</p>
        </div>
        <Actions verb={t.useFolder} action={use} />
      </Form>
    </Dialog>
  );
}
