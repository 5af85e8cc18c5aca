import { Check, type LucideIcon } from "lucide-react";
import { useAction } from "../parts/async";
import { Button, Problem } from "../parts/controls";
import { closeDialogs } from "../state/dialogs";
import { choose, useChoices } from "../state/place";

interface Props {
  setting: "mode" | "reasoning";
  offered: { value: string; name?: string; description?: string; icon?: LucideIcon }[];
}

/** A dialog's list of the values of one of the session's settings. Picking one closes the dialog. */
export function Alternatives({ setting, offered }: Props) {
  const current = useChoices()[setting] ?? "default";
  const { run, error } = useAction();
  const pick = (value: string) => run(() => choose({ [setting]: value }).then(closeDialogs));
  return (
    <>
      <div className="alternatives">
        {offered.map(({ value, name = value, description, icon: Icon }) => (
          <Button key={value} className="item" aria-pressed={value === current} onClick={() => pick(value)}>
            {Icon && <Icon />}
            <span className="grow">
              <b>{name}</b>
              <span className="faint">{description}</span>
            </span>
            {value === current && <Check />}
          </Button>
        ))}
      </div>
      <Problem text={error} />
    </>
  );
}
