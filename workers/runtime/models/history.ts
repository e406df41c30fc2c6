import type { AiMessage, Message } from "../../../src/shared/messages.ts";
import type { ModelRecord } from "../../../src/shared/records/model.ts";

export const NO_ANSWER = "(no answer)";

/**
 * The messages as `model` may be sent them. A stored message is sent again in every later turn, so
 * one that a provider refuses would break its thread for good.
 */
export function historyFor(model: ModelRecord, messages: Message[]): Message[] {
  return messages.map((message) => {
    const content = message.content.toWellFormed();
    if (message.role !== "ai") return { ...message, content };
    const own = message.model === model.name;
    return {
      ...message,
      content: content || (message.calls.length > 0 ? "" : NO_ANSWER),
      echo: own ? message.echo : undefined,
      calls: message.calls.map((call) => ({
        ...call,
        name: call.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed",
        echo: own ? call.echo : undefined,
      })),
    } satisfies AiMessage;
  });
}
