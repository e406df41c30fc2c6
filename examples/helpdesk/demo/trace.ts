import type { Api } from "../../../src/cli/api.ts";
import type { GateCheck } from "../../../src/shared/bundle.ts";
import type { RunTrace, TraceSpan } from "../../../src/shared/runs.ts";
import { bold, dim, mark, print } from "./terminal.ts";

/** What the demo reads of one request for a run. */
export interface Attempt {
  decision: { verdicts: { resource: string; allowed: boolean; rule: string }[] } | null;
  checks: GateCheck[];
  error: { code: string } | null;
}

export interface Trace extends Attempt, Pick<RunTrace, "calls" | "artifacts"> {
  status: string;
  other_requests: Attempt[];
}

const BAR_WIDTH = 36;

export function readTrace(admin: Api, runId: string): Promise<Trace> {
  return admin("GET", `/v1/runs/${runId}/trace`);
}

export function printDecision({ decision }: Attempt): void {
  for (const { resource, allowed, rule } of decision?.verdicts ?? []) {
    print(`${mark(allowed)} ${resource.padEnd(20)} ${dim(rule)}`);
  }
}

export function gateLine({ checks }: Attempt): string {
  const marks = checks.map(({ check, result }) =>
    result === "skipped" ? dim(`- ${check}`) : `${mark(result === "passed")} ${check}`,
  );
  return marks.join("  ") || dim("never reached");
}

/** The call tree, each call with a bar for when it ran. */
export function printTimeline(calls: TraceSpan[]): void {
  const start = Math.min(...calls.map((span) => span.started_at));
  const length = Math.max(...calls.map(endOf)) - start || 1;
  const column = (time: number): number => Math.round(((time - start) / length) * BAR_WIDTH);
  const printSpan = (span: TraceSpan, depth: number): void => {
    const label = ("  ".repeat(depth) + labelOf(span)).padEnd(26);
    const isTask = span.children.length > 0;
    const from = column(span.started_at);
    const bar = (isTask ? "█" : "━").repeat(Math.max(1, column(endOf(span)) - from));
    const time = dim(`${endOf(span) - span.started_at} ms`.padStart(8));
    print(`${isTask ? bold(label) : label}${time}  ${" ".repeat(from)}${bar}`);
    for (const child of span.children) printSpan(child, depth + 1);
  };
  for (const span of calls) printSpan(span, 0);
}

export function endOf(span: TraceSpan): number {
  return span.ended_at ?? span.started_at;
}

function labelOf({ type, name, agent, args }: TraceSpan): string {
  if (type === "model") return `${agent}'s model`;
  return name === "task" ? `task → ${args?.subagent_type}` : name;
}
