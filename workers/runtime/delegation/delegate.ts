import { MandateError } from "../../../src/shared/errors.ts";
import { pastLimit } from "../../../src/shared/limits.ts";
import type { Message } from "../../../src/shared/messages.ts";
import { Conversation } from "../graph/conversation.ts";
import { failure, type Invocation, type Result } from "../tools/tool.ts";
import { type Assignment, briefing } from "./brief.ts";
import { handback } from "./handback.ts";
import { withMemory } from "./memory.ts";
import type { Subagent } from "./subagents.ts";

export type Converse = (conversation: Conversation) => Promise<Message[]>;

/** Has a subagent do one task while its parent waits. */
export async function delegate(
  parent: Conversation,
  { link, agent }: Subagent,
  assignment: Assignment,
  invocation: Invocation,
  converse: Converse,
): Promise<Result> {
  const { attempt } = parent;
  const { depth } = attempt.order.limits;
  const call_id = invocation.call.id;
  if (parent.origin.path.length >= depth) {
    throw pastLimit("depth", depth, "You cannot delegate any deeper, so do the task yourself");
  }

  async function work(memory: Message[]): Promise<Result> {
    const { brief, context } = await briefing(parent, link, assignment, invocation);
    const history = [...memory, ...context];
    using subagent = new Conversation(attempt, agent, history, { parent, call_id, brief });
    try {
      const said = await converse(subagent);
      const { text, state } = handback(subagent, said, {
        output: link.output,
        state: parent.agent.state,
      });
      return { status: "success", ...text.fields, state };
    } catch (error) {
      parent.signal.throwIfAborted();
      if (!(error instanceof MandateError)) throw error;
      const message = `Subagent "${link.name}" failed. ${error.message}`;
      if (link.on_error === "report") return failure(message);
      throw attempt.abort(new MandateError("subagent_failed", message, { cause: error.code }));
    }
  }

  return link.memory === "thread" ? withMemory(parent, link.name, call_id, work) : work([]);
}
