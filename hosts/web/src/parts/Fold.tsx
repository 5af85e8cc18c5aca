import { ChevronRight } from "lucide-react";
import { type ReactNode, useReducer } from "react";
import { Button } from "./controls";

// A row is unmounted when it scrolls away, and must come back as the reader left it.
const chosen = new Map<string, boolean>();

interface Props {
  id: string;
  head: ReactNode;
  /** Holds until the reader chooses. */
  open?: boolean;
  children: ReactNode;
}

export function Fold({ id, head, open: byDefault = false, children }: Props) {
  const [, redraw] = useReducer((n: number) => n + 1, 0);
  const open = chosen.get(id) ?? byDefault;
  function toggle() {
    chosen.set(id, !open);
    redraw();
  }
  return (
    <>
      <Button className="fold" aria-expanded={open} onClick={toggle}>
        {head}
        <ChevronRight className="chevron" />
      </Button>
      {open && <div className="folded">{children}</div>}
    </>
  );
}
