import { MandateError } from "../../../src/shared/errors.ts";
import type { Artifact, Message } from "../../../src/shared/messages.ts";
import type { Conversation } from "../graph/conversation.ts";
import { withPlaceholders } from "./placeholders.ts";

/**
 * The artifacts that an agent may read or hand on. The thread's own agent has them all.
 * A subagent has those that were made below it, and those that it was told of.
 */
export async function shelfOf(conversation: Conversation, said: Message[]): Promise<Artifact[]> {
  const { attempt, callId } = conversation;
  await attempt.journal.stored();
  const all = await attempt.ask((thread) => thread.artifacts());
  if (!callId) return all;
  const heard = [...conversation.history, ...said].map(mentions).join("\n");
  return all.filter(({ id, path }) => path.includes(callId) || heard.includes(id));
}

export function describeShelf(shelf: Artifact[]): string {
  if (shelf.length === 0) return "There are no artifacts yet.";
  const lines = shelf.map(
    ({ id, type, title, chars }) =>
      `- ${id}: ${JSON.stringify(title)}, ${type}, ${chars} characters`,
  );
  return `These artifacts can be fetched:\n${lines.join("\n")}`;
}

/** Refuses an id that is not on the shelf, with the list of those that are. */
export function requireOnShelf(shelf: Artifact[], ids: string[]): void {
  const unknown = ids.find((id) => !shelf.some((artifact) => artifact.id === id));
  if (unknown === undefined) return;
  const message = `There is no artifact ${JSON.stringify(unknown)}. ${describeShelf(shelf)}`;
  throw new MandateError("not_found", message);
}

function mentions(message: Message): string {
  if (message.role === "tool") return withPlaceholders(message);
  return message.role === "human" ? message.content : "";
}
