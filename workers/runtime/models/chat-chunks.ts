import type { AiMessage } from "../../../src/shared/messages.ts";
import { RequestFailure } from "../outbound/fetch.ts";
import { countOf, listOf, type Nullable, textOf } from "./answer.ts";
import { type CallDelta, callFolder } from "./chat-calls.ts";
import type { Draft } from "./draft.ts";
import { reportedFailure } from "./failures.ts";

export type Chunk = Nullable<{
  choices: Nullable<{ delta: Delta; message: Delta; finish_reason: string; error: unknown }>[];
  usage: Nullable<{ prompt_tokens: number; completion_tokens: number; total_tokens: number }>;
  error: unknown;
}>;

type Delta = Nullable<{
  content: unknown;
  refusal: unknown;
  reasoning: unknown;
  reasoning_content: unknown;
  reasoning_details: Detail[];
  tool_calls: CallDelta[];
  extra_content: unknown;
}>;

type Detail = { type?: string; index?: number; text?: string; summary?: string };

/** Gives a function that adds a chunk, or a whole completion, to `draft`. */
export function chunkFolder(draft: Draft): (chunk: Chunk) => void {
  const foldCall = callFolder(draft);
  return ({ choices, usage, error }) => {
    const choice = choices?.[0];
    if (error || choice?.error) throw reportedFailure(error || choice?.error);
    if (usage) foldUsage(draft, usage);
    const delta = choice?.delta ?? choice?.message;
    if (delta) {
      const reasoning = textOf(delta.reasoning_content) || textOf(delta.reasoning);
      draft.write(
        textOf(delta.content) + textOf(delta.refusal),
        reasoning + thinkingOf(delta.content),
      );
      foldEcho(draft, delta);
      for (const [index, call] of listOf(delta.tool_calls).entries()) {
        foldCall(choice?.delta ? call : { ...call, index });
      }
    }
    if (choice?.finish_reason) {
      const finish = finishOf(choice.finish_reason);
      // A closing chunk may say "stop" after the one that gave the real reason.
      if (finish !== "stop" || !draft.finish) draft.finish = finish;
    }
  };
}

function thinkingOf(content: unknown): string {
  if (!Array.isArray(content)) return "";
  return content.map((part) => textOf(part?.thinking)).join("");
}

function foldEcho(draft: Draft, delta: Delta): void {
  const { reasoning_content, reasoning_details, extra_content } = delta;
  // Only a provider that writes this field accepts it. The text is the message's `reasoning`.
  if (typeof reasoning_content === "string" && !draft.echo?.reasoning_content) {
    draft.echo = { ...draft.echo, reasoning_content: true };
  }
  if (extra_content) {
    draft.count(JSON.stringify(extra_content));
    draft.echo = { ...draft.echo, extra_content };
  }
  for (const detail of listOf(reasoning_details)) {
    draft.echo = { reasoning_details: [], ...draft.echo };
    draft.count(detail.text || detail.summary || JSON.stringify(detail));
    foldDetail(draft.echo.reasoning_details as Detail[], detail);
  }
}

/** OpenRouter streams a signed block of reasoning in pieces, and wants it back whole. */
function foldDetail(details: Detail[], piece: Detail): void {
  const last = details.at(-1);
  const field = piece.type === "reasoning.summary" ? "summary" : "text";
  const continues = last && last.type === piece.type && last.index === piece.index;
  if (!continues || piece.type === "reasoning.encrypted") details.push(piece);
  else Object.assign(last, piece, { [field]: (last[field] ?? "") + (piece[field] ?? "") });
}

/** The last report stands. Some providers count reasoning in the total only. */
function foldUsage(draft: Draft, usage: NonNullable<Chunk["usage"]>): void {
  const input_tokens = countOf(usage.prompt_tokens);
  const rest = countOf(usage.total_tokens) - input_tokens;
  const output_tokens = Math.max(countOf(usage.completion_tokens), rest);
  if (input_tokens + output_tokens > 0) draft.usage = { input_tokens, output_tokens };
}

function finishOf(reason: string): AiMessage["finish"] {
  if (/error|abort|malformed|insufficient/i.test(reason)) {
    throw new RequestFailure(`stopped with the reason "${reason}"`, { transient: true });
  }
  if (/length|max_tokens/i.test(reason)) return "length";
  return /filter|safety|recitation|prohibited|refusal/i.test(reason) ? "content_filter" : "stop";
}
