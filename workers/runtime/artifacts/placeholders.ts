import { codePoints } from "../../../src/shared/artifact-markup.ts";
import type { Artifact, Message, ToolMessage } from "../../../src/shared/messages.ts";
import { slicePoints } from "./paging.ts";

function placeholderOf({ id, type, title, chars }: Artifact): string {
  const facts = `id="${id}" type=${JSON.stringify(type)} title=${JSON.stringify(title)} chars=${chars}`;
  return `[Artifact ${facts}. The user has it on screen. If you need its text, call get_artifact.]`;
}

/** The text before, between and after a result's artifact blocks, whether or not it was moved. */
export function textAround({ content, artifacts = [], moved }: ToolMessage): string[] {
  let at = 0;
  let cut = 0;
  const before = artifacts.map(({ block: [start, end] }) => {
    const text = content.slice(at, start - cut);
    if (moved) cut += end - start;
    at = end - cut;
    return text;
  });
  return [...before, content.slice(at)];
}

export function withPlaceholders(result: ToolMessage): string {
  const placeholders = (result.artifacts ?? []).map(placeholderOf);
  return textAround(result)
    .map((text, index) => text + (placeholders[index] ?? ""))
    .join("");
}

/** What a model reads of a result: placeholders for its artifacts, and at most `chars` of text. */
export function contentForModel(result: ToolMessage, chars: number): string {
  const whole = withPlaceholders(result);
  if (result.paged || whole.length <= chars) return whole;
  const shown = slicePoints(whole, 0, chars);
  if (shown.length === whole.length) return whole;
  const rest = `get_artifact with artifact_id "${result.call_id}" and offset ${chars}`;
  const notice = `Cut at ${chars} of ${codePoints(whole)} characters. For the rest, call ${rest} if you have that tool, or else ask for less.`;
  return `${shown}\n\n[${notice}]`;
}

/** The copy of a message that goes to a provider. The stored one never changes. */
export function messageForModel(message: Message, chars: number): Message {
  if (message.role !== "tool") return message;
  const { id, call_id, name, status } = message;
  const content = contentForModel(message, chars);
  return { role: "tool", id, call_id, name, status, content, paged: true };
}
