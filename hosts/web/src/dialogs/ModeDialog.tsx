import { Hand, ListChecks, ShieldOff, Zap } from "lucide-react";
import { t } from "../labels";
import { isAdmin } from "../state/connection";
import { useSetup } from "../state/setup";
import { Alternatives } from "./Alternatives";
import { Dialog } from "./Dialog";

const ICONS = { plan: ListChecks, ask: Hand, auto: Zap, full: ShieldOff };

export function ModeDialog() {
  const { modes } = useSetup();
  const offered = Object.entries(ICONS)
    .filter(([mode]) => mode !== "full" || isAdmin())
    .map(([value, icon]) => ({ value, icon, ...modes?.[value] }));
  return (
    <Dialog title={t.mode}>
      <Alternatives setting="mode" offered={offered} />
    </Dialog>
  );
}
