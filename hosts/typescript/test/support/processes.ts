import { execFileSync } from "node:child_process";

export interface Process {
  pid: number;
  parent: number;
  command: string;
}

function living(): Process[] {
  const table = execFileSync("ps", ["-axww", "-o", "pid=,ppid=,stat=,command="], { encoding: "utf8" });
  return [...table.matchAll(/^\s*(\d+)\s+(\d+)\s+[^Z\s]\S*\s+(.*)$/gm)].map(([, pid, parent, command = ""]) => ({
    pid: Number(pid),
    parent: Number(parent),
    command,
  }));
}

export const isAlive = (pid: number): boolean => living().some((each) => each.pid === pid);

export function descendants(pid: number, all = living()): Process[] {
  return all.filter(({ parent }) => parent === pid).flatMap((each) => [each, ...descendants(each.pid, all)]);
}

/** The one `yuuki serve` that this process has started. */
export function runtimeOf(pid: number): number {
  const [runtime, other] = living().filter(({ parent, command }) => parent === pid && command.endsWith("yuuki serve"));
  if (!runtime || other) throw new Error(`Process ${pid} does not have exactly one runtime.`);
  return runtime.pid;
}
