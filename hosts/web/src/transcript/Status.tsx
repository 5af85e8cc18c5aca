import { Ban, Check, CircleHelp, CircleX, Clock, LoaderCircle, type LucideIcon } from "lucide-react";
import { named, t } from "../labels";

const LOOKS = new Map<string, [LucideIcon, tone: string]>([
  ["pending", [Clock, ""]],
  ["waiting", [Clock, "warn"]],
  ["running", [LoaderCircle, ""]],
  ["succeeded", [Check, "good"]],
  ["completed", [Check, "good"]],
  ["exited", [Check, ""]],
  ["failed", [CircleX, "bad"]],
  ["denied", [Ban, ""]],
  ["cancelled", [Ban, ""]],
  ["not_run", [Ban, ""]],
  ["stopped", [Ban, ""]],
  ["incomplete", [Ban, "warn"]],
  ["interrupted", [Ban, "warn"]],
]);

export function Status({ status, text = named(t.status, status) }: { status: string; text?: string }) {
  const [Icon, tone] = LOOKS.get(status) ?? [CircleHelp, "warn"];
  return (
    <span className={`status ${tone}`}>
      <Icon className={status === "running" ? "spin" : ""} />
      {text}
    </span>
  );
}
