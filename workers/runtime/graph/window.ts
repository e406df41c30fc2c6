import type { Message } from "../../../src/shared/messages.ts";
import type { ModelRequest } from "../models/request.ts";
import { estimateTokens, tokensOfMessage } from "../models/tokens.ts";

const LEFT_OUT = "[This result was left out to fit the context window.]";

/** A turn starts with what the user says, and so never parts a call from its result. */
export function turnsOf(messages: Message[]): Message[][] {
  const turns: Message[][] = [];
  for (const [index, message] of messages.entries()) {
    const starts = message.role === "human" && messages[index - 1]?.role !== "human";
    if (starts || index === 0) turns.push([]);
    turns.at(-1)?.push(message);
  }
  return turns;
}

/**
 * Brings a request under `room` tokens: first the oldest whole turns leave it, then the oldest
 * results of the turn that remains. The results that the model has yet to read always stay.
 */
export function fit(
  request: ModelRequest,
  room: number,
): { request: ModelRequest; tokens: number; notes: string[] } {
  let tokens = estimateTokens(request);
  if (tokens <= room) return { request, tokens, notes: [] };

  const turns = turnsOf(request.messages);
  let dropped = 0;
  for (; tokens > room && dropped < turns.length - 1; dropped++) {
    for (const message of turns[dropped] ?? []) tokens -= tokensOfMessage(message);
  }
  const kept = turns.slice(dropped).flat();
  const lastReply = kept.findLastIndex(({ role }) => role === "ai");
  let emptied = 0;
  const messages = kept.map((message, index) => {
    if (tokens <= room || message.role !== "tool" || index > lastReply) return message;
    const empty = { ...message, content: LEFT_OUT };
    tokens -= tokensOfMessage(message) - tokensOfMessage(empty);
    emptied++;
    return empty;
  });
  const notes = [
    ...(dropped > 0 ? [`Oldest turns left out to fit the context window: ${dropped}.`] : []),
    ...(emptied > 0 ? [`Older results left out to fit the context window: ${emptied}.`] : []),
  ];
  return { request: { ...request, messages }, tokens, notes };
}
