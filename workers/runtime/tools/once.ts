import type { ToolCall } from "../../../src/shared/messages.ts";
import type { Attempt } from "../run/attempt.ts";
import { failure, type Result } from "./tool.ts";

export const OUTCOME_UNKNOWN: Result = failure(
  "Outcome unknown: the request was sent, but the run was restarted before the answer came. Check whether it took effect before you repeat it.",
);

/** An earlier attempt may have sent this call's request, and stored no result. */
export function wasSent({ turn }: Attempt, call: ToolCall): boolean {
  return turn.sent.includes(call.id);
}

/** Comes right before a request that must never leave twice. */
export async function markSent({ journal }: Attempt, call: ToolCall): Promise<void> {
  journal.record({ type: "call.sent", call_id: call.id });
  await journal.stored();
}
