import { Brain } from "lucide-react";
import { t } from "../labels";
import { Button } from "../parts/controls";
import { useChoices } from "../state/place";
import { useSetup } from "../state/setup";
import { Alternatives } from "./Alternatives";
import { Dialog, openDialog } from "./Dialog";

export function ReasoningButton() {
  const level = useChoices().reasoning ?? "default";
  const name = useSetup((setup) => setup.reasoningLevels?.[level]?.name) ?? level;
  return (
    <Button
      className="quiet fixed"
      aria-label={`${t.reasoningLevel}: ${name}`}
      title={t.reasoningLevel}
      onClick={() => openDialog(<ReasoningDialog />)}
    >
      <Brain />
      {level !== "default" && <span className="wide-only">{name}</span>}
    </Button>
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
