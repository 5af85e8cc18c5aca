import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { create } from "zustand";
import { Button } from "./controls";

// A row is unmounted when it scrolls away, and must come back as the reader left it.
const useChosen = create<Record<string, boolean>>(() => ({}));

interface Props {
  id: string;
  head: ReactNode;
  /** Holds until the reader chooses. */
  open?: boolean;
  children: ReactNode;
}

export function Fold({ id, head, open: byDefault = false, children }: Props) {
  const open = useChosen((chosen) => chosen[id]) ?? byDefault;
  return (
    <>
      <Button className="fold" aria-expanded={open} onClick={() => useChosen.setState({ [id]: !open })}>
        {head}
        <ChevronRight className="chevron" />
      </Button>
      {open && <div className="folded">{children}</div>}
    </>
  );
}

/** Plain text that is folded away beside the conversation. */
export function Aside({ text, ...rest }: { id: string; head: string; text?: string | null }) {
  if (!text) return null;
  return (
    <div className="aside">
      <Fold {...rest}>{text}</Fold>
    </div>
  );
}
