/** How a call looks, by the kind of its display and never by its name. */
import type { Agent, ToolCall } from "@yuuki/client";
import {
  Bot,
  FilePen,
  FileText,
  Folder,
  Image,
  ListChecks,
  type LucideIcon,
  Search,
  Terminal,
  Wrench,
} from "lucide-react";
import type { ReactNode } from "react";
import { t } from "../labels";
import { Button } from "../parts/controls";
import { show } from "../state/place";
import { Diff } from "../text/Diff";
import { Exact } from "../text/Exact";
import { Output } from "../text/Output";
import { Picture } from "./Artifacts";
import { Checklist } from "./Blocks";
import { Status } from "./Status";

const FITS_THE_HEAD = 24;

interface Look {
  icon: LucideIcon;
  /** What comes above the call's output. */
  shown?: ReactNode;
  /** Whether the output would only repeat that. */
  repeats?: boolean;
  /** Whether it starts unfolded. */
  open?: boolean;
}

export function lookOf({ display, status, input, output }: ToolCall): Look {
  // The output of a call that went badly says what went wrong.
  const succeeded = status === "succeeded";
  switch (display?.kind) {
    case "command": {
      // A job's own block has its command and output.
      const startedJob = input?.background === true && status !== "failed";
      const open = !["waiting", "pending", "denied"].includes(status) && output !== "" && !startedJob;
      return { icon: Terminal, shown: <Command {...display} />, open };
    }
    case "diff":
      return { icon: FilePen, shown: <Change {...display} />, repeats: succeeded, open: succeeded };
    case "matches":
      return display.matches.length
        ? { icon: Search, shown: <Matches {...display} />, repeats: true }
        : { icon: Search };
    case "plan":
      return { icon: ListChecks, shown: <Checklist items={display.items} />, repeats: true };
    case "files":
      return { icon: Folder };
    case "excerpt":
    case "info":
      return { icon: FileText };
    case "image":
      return { icon: Image, shown: <Picture {...display} name={display.path} />, repeats: true };
    case "agents":
      return { icon: Bot, shown: display.agents.map(agentRow), repeats: succeeded, open: true };
    default:
      return { icon: Wrench, shown: <Output text={JSON.stringify(input, null, 2)} />, open: status === "failed" };
  }
}

type Display<K> = Extract<ToolCall["display"], { kind: K }>;

const Command = ({ command }: Display<"command">) =>
  (command.length > FITS_THE_HEAD || command.includes("\n")) && (
    <pre className="output command">
      <Exact text={`$ ${command}`} />
    </pre>
  );

const Change = ({ diff, withheld }: Display<"diff">) => (
  <>
    <Diff diff={diff} />
    {withheld && <p className="note faint">{t.withheld}</p>}
  </>
);

const Matches = ({ matches, more }: Display<"matches">) => (
  <pre className="output">
    {matches.map(({ path, line, text }, index) => (
      <div key={index}>
        <span className="match">{`${path}:${line}`}</span> {text}
      </div>
    ))}
    {more && t.andMore}
  </pre>
);

const agentRow = ({ sessionId, title, status }: Agent) => (
  <Button key={sessionId} className="item note" onClick={() => show(sessionId)}>
    <span className="clip grow">{title}</span>
    <Status status={status} />
  </Button>
);
