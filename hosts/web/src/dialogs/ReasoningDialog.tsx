import { Brain } from "lucide-react";
import { t } from "../labels";
import { useChoices } from "../state/place";
import { useSetup } from "../state/setup";
import { Alternatives } from "./Alternatives";
import { Chooser, Dialog } from "./Dialog";

export function ReasoningButton() {
  const level = useChoices().reasoning ?? "default";
  const name = useSetup((setup) => setup.reasoningLevels?.[level]?.name) ?? level;
  return (
    <Chooser
      name={t.reasoningLevel}
      value={name}
      dialog={<ReasoningDialog />}
      className="quiet fixed"
      title={t.reasoningLevel}
    >
      <Brain />
      {level !== "default" && <span className="wide-only">{name}</span>}
    </Chooser>
  );
}

export function ReasoningDialog() {
  const { reasoningLevels = {} } = useSetup();
  const offered = Object.entries(reasoningLevels).map(([value, words]) => ({ value, ...words }));
  return (
    <Dialog title={t.reasoningLevel}>
      <p className="faint">{t.reasoningScope}</p>
      <Alternatives setting="reasoning" offered={offered} />
    </Dialog>
  );
}
