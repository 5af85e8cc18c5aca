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
  body: ReactNode;
  /** Whether it starts unfolded. */
  open?: boolean;
}

export function lookOf(call: ToolCall): Look {
  const { display, status } = call;
  const output = <Output text={call.output} live={status === "running"} />;
  // The output of a call that went well repeats its display. Otherwise it says what went wrong.
  const trouble = status !== "succeeded" && output;
  // A job's own block has its command and output.
  const startedJob = call.input?.background === true && status !== "failed";
  switch (display?.kind) {
    case "command":
      return {
        icon: Terminal,
        open: !["waiting", "pending", "denied"].includes(status) && call.output !== "" && !startedJob,
        body: (
          <>
            {display.command.length > FITS_THE_HEAD || display.command.includes("\n") ? (
              <pre className="output command">
                <Exact text={`$ ${display.command}`} />
              </pre>
            ) : null}
            {output}
          </>
        ),
      };
    case "diff":
      return {
        icon: FilePen,
        open: status === "succeeded",
        body: (
          <>
            <Diff diff={display.diff} />
            {display.withheld && <p className="note faint">{t.withheld}</p>}
            {trouble}
          </>
        ),
      };
    case "matches":
      return {
        icon: Search,
        body: display.matches.length ? (
          <pre className="output">
            {display.matches.map(({ path, line, text }, index) => (
              <div key={index}>
                <span className="match">{`${path}:${line}`}</span> {text}
              </div>
            ))}
            {display.more && t.andMore}
          </pre>
        ) : (
          output
        ),
      };
    case "plan":
      return { icon: ListChecks, body: <Checklist items={display.items} /> };
    case "files":
      return { icon: Folder, body: output };
    case "excerpt":
    case "info":
      return { icon: FileText, body: output };
    case "image":
      return {
        icon: Image,
        body: <Picture artifactId={display.artifactId} mediaType={display.mediaType} name={display.path} />,
      };
    case "agents":
      return {
        icon: Bot,
        open: true,
        body: (
          <>
            {display.agents.map(agentRow)}
            {trouble}
          </>
        ),
      };
    default:
      return {
        icon: Wrench,
        open: status === "failed",
        body: (
          <>
            <Output text={JSON.stringify(call.input, null, 2)} />
            {output}
          </>
        ),
      };
  }
}

const agentRow = ({ sessionId, title, status }: Agent) => (
  <Button key={sessionId} className="item note" onClick={() => show(sessionId)}>
    <span className="clip grow">{title}</span>
    <Status status={status} />
  </Button>
);
