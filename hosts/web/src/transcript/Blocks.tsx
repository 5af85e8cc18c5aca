import type { Job, Plan, PlanItem, Rewind } from "@yuuki/client";
import { Circle, CircleCheck, CircleDot, ListChecks, Redo2, Terminal, Undo2 } from "lucide-react";
import { named, t } from "../labels";
import { joined } from "../labels/format";
import { Button } from "../parts/controls";
import { Fold } from "../parts/Fold";
import { Report } from "../review/Report";
import { tell } from "../state/connection";
import { Exact } from "../text/Exact";
import { Output } from "../text/Output";
import { CutNote } from "./Artifacts";
import { marks } from "./marks";
import { Status } from "./Status";

export function Checklist({ items }: { items: PlanItem[] }) {
  return (
    <ul className="checklist">
      {items.map(({ text, status = "pending" }, index) => {
        const Icon = status === "done" ? CircleCheck : status === "in_progress" ? CircleDot : Circle;
        return (
          <li key={index} className={status}>
            <Icon role="img" aria-label={named(t.planStatus, status)} />
            {text}
          </li>
        );
      })}
    </ul>
  );
}

export function PlanBlock({ plan }: { plan: Plan }) {
  return (
    <div className="block" {...marks(plan)}>
      <header>
        <ListChecks /> <span className="name">{t.plan}</span>
      </header>
      <Checklist items={plan.items} />
    </div>
  );
}

export function JobBlock({ job }: { job: Job }) {
  const running = job.status === "running";
  const head = (
    <>
      <Terminal />
      <span className="name">{t.background}</span>
      <span className="subject mono clip grow">
        <Exact text={job.command} />
      </span>
      {job.exitCode ? <Status status="failed" text={t.exitCode(job.exitCode)} /> : <Status status={job.status} />}
    </>
  );
  return (
    <div className="block" {...marks(job)}>
      <Fold id={job.id} head={head} open={running}>
        <Output text={job.output} live={running} />
        <CutNote cut={job.cut} />
        {running && (
          <Button className="link note" onClick={() => tell("job.stop", { jobId: job.id })}>
            {t.stop}
          </Button>
        )}
      </Fold>
    </div>
  );
}

export function RewindBlock({ rewind }: { rewind: Rewind }) {
  return (
    <div className="block" {...marks(rewind)}>
      <header>
        {rewind.redo ? <Redo2 /> : <Undo2 />} <span className="name">{rewind.redo ? t.redo : t.undo}</span>
        <span className="subject">{joined(rewind.files && t.undoFiles, rewind.chat && t.undoChat)}</span>
      </header>
      {rewind.files && <Report report={rewind.outcome} />}
    </div>
  );
}
