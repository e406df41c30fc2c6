import { MandateError } from "../../../src/shared/errors.ts";
import type { AiMessage, Message } from "../../../src/shared/messages.ts";
import { definitionOf } from "../../../src/shared/plan.ts";
import type { ModelRecord } from "../../../src/shared/records/model.ts";
import { tokensOfMessage } from "../models/tokens.ts";
import type { Write } from "../protocol.ts";
import type { Equipment } from "../tools/tool.ts";
import { askModel } from "./ask-model.ts";
import { compose, type Draft } from "./compose.ts";
import type { Conversation } from "./conversation.ts";
import { readOutput } from "./output.ts";
import { isAboutContent, unansweredOf, without } from "./unanswered.ts";
import { fit } from "./window.ts";

/** The shares of a model's window to fill, each after the provider has refused the one before. */
const WINDOW_SHARES = [0.8, 0.4, 0.2];

const CUT_OFF: Partial<Record<AiMessage["finish"], string>> = {
  length: "The answer was cut off at the model's token limit.",
  content_filter: "The answer was cut off by the provider's content filter.",
};

/** Gets the agent's next message from its model, or from a fallback if that one fails. */
export async function think(
  conversation: Conversation,
  equipment: Equipment,
  said: Message[],
): Promise<{ message: AiMessage; notices: Write[] }> {
  const { attempt, agent, origin } = conversation;
  const draft = await compose(conversation, equipment, said);
  const fallbacks = conversation.middleware("fallback").flatMap(({ models }) => models);
  let failure: unknown;
  for (const name of [agent.model, ...fallbacks]) {
    try {
      const model = definitionOf(attempt.order.plan, "model", name);
      const message = await askForOutput(conversation, model, draft);
      const cutOff = CUT_OFF[message.finish];
      const notice = { type: "notice", ...origin, code: "cut_off" } as const;
      return { message, notices: cutOff ? [{ ...notice, message: cutOff }] : [] };
    } catch (error) {
      if (!hasCode(error, "model_error") && !hasCode(error, "context_overflow")) throw error;
      failure = error;
    }
  }
  throw failure;
}

/** A final answer that does not fit `output_schema` is taken back, and asked for once more. */
async function askForOutput(
  conversation: Conversation,
  model: ModelRecord,
  draft: Draft,
): Promise<AiMessage> {
  const { attempt, agent } = conversation;
  let { request } = draft;
  for (let tries = 1; ; tries++) {
    const message = await askPastRefusals(conversation, model, { ...draft, request });
    const isFinal = message.calls.length === 0;
    const output =
      agent.output_schema && isFinal && readOutput(agent.output_schema, message.content);
    if (!output || !("problem" in output)) return message;

    const error = `The answer of agent "${agent.name}" does not fit its output_schema: ${output.problem}`;
    const { id, usage } = message;
    attempt.journal.note({ type: "model.ended", id, at: Date.now(), usage, error });
    if (tries === 2) throw new MandateError("model_error", error);
    const system = `${request.system}\n\nYour last answer was refused: ${output.problem}`;
    request = { ...request, system };
  }
}

/** What a failed turn left unanswered is kept. If that was the cause, it must not fail this one. */
async function askPastRefusals(
  conversation: Conversation,
  model: ModelRecord,
  draft: Draft,
): Promise<AiMessage> {
  const unanswered = unansweredOf(draft.request.messages, conversation.attempt.turn.unanswered);
  const tooLong = unanswered.filter((message) => tokensOfMessage(message) > model.context_window);
  try {
    return await askWithinWindow(conversation, model, without(draft, tooLong));
  } catch (error) {
    if (unanswered.length === tooLong.length || !isAboutContent(error)) throw error;
    return askWithinWindow(conversation, model, without(draft, unanswered));
  }
}

/** Our count of tokens is an estimate, so the provider has the last word on what fits. */
async function askWithinWindow(
  conversation: Conversation,
  model: ModelRecord,
  draft: Draft,
): Promise<AiMessage> {
  let overflow: unknown;
  let room = model.context_window;
  let refused = Infinity;
  for (const [index, share] of WINDOW_SHARES.entries()) {
    const { request, notes, tokens } = fit(draft.request, room * share);
    if (index === 0) room = Math.min(room, tokens / share);
    if (tokens >= refused) continue;
    try {
      return await askModel(conversation, model, request, {
        notes: [...draft.notes, ...notes],
        tokens,
        shown: true,
      });
    } catch (error) {
      if (!hasCode(error, "context_overflow")) throw error;
      overflow = error;
      refused = tokens;
    }
  }
  throw overflow;
}

function hasCode(error: unknown, code: MandateError["code"]): boolean {
  return error instanceof MandateError && error.code === code;
}
