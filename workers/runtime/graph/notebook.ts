import type { Message } from "../../../src/shared/messages.ts";
import type { Write } from "../protocol.ts";
import type { CheckpointLog, Entry } from "./checkpointer.ts";
import type { Conversation } from "./conversation.ts";

/**
 * A conversation's messages, and the checkpoint log of its graph. The graph's state holds only ids.
 * A message goes to the thread in the same write as the checkpoint entry that first names it, so it
 * is stored once, and after a crash the graph and the transcript agree on what is done.
 */
export class Notebook implements CheckpointLog {
  readonly threadId: string;
  readonly #conversation: Conversation;
  readonly #entries: Entry[];
  readonly #messages = new Map<string, Message>();
  readonly #unstored = new Map<string, Write[]>();

  private constructor(conversation: Conversation) {
    this.#conversation = conversation;
    this.threadId = conversation.callId ?? "turn";
    this.#entries = conversation.attempt.turn.checkpoints
      .filter(({ thread_id }) => thread_id === this.threadId)
      .map(({ entry }) => JSON.parse(entry));
  }

  static async open(conversation: Conversation): Promise<Notebook> {
    const { attempt, callId } = conversation;
    const notebook = new Notebook(conversation);
    if (!notebook.hasBegun) return notebook;
    const stored = callId
      ? await attempt.ask((thread) => thread.conversation(callId))
      : attempt.turn.messages;
    for (const message of stored) notebook.#messages.set(message.id, message);
    return notebook;
  }

  /** An earlier run or attempt has worked on this conversation. */
  get hasBegun(): boolean {
    return this.#entries.length > 0;
  }

  /** Takes a new message, with anything that must be stored along with it. Returns its id. */
  add(message: Message, ...along: Write[]): string {
    if (this.#messages.has(message.id)) return message.id;
    const streamed = message.role === "ai" || undefined;
    const event: Write = { type: "message", ...this.#conversation.origin, message, streamed };
    this.#messages.set(message.id, message);
    this.#unstored.set(message.id, [event, ...along]);
    return message.id;
  }

  messages(ids: string[]): Message[] {
    return ids.map((id) => {
      const message = this.#messages.get(id);
      if (!message) throw new Error(`The checkpoint names a message that is not stored: ${id}.`);
      return message;
    });
  }

  read(): Entry[] {
    return this.#entries;
  }

  append(entry: Entry): void {
    const { attempt, signal, brief } = this.#conversation;
    const checkpoint: Write = {
      type: "checkpoint",
      thread_id: this.threadId,
      entry: JSON.stringify(entry),
    };
    const ids = idsIn(entry).filter((id) => this.#unstored.has(id));
    if (ids.length === 0 && signal.aborted) return;
    const writes = ids.flatMap((id) => this.#unstored.get(id) ?? []);
    for (const id of ids) this.#unstored.delete(id);
    const isWork = ids.some((id) => id !== brief?.id);
    attempt.journal[isWork ? "record" : "note"](checkpoint, ...writes);
  }
}

function idsIn(entry: Entry): string[] {
  if (entry.type !== "writes") return [];
  return entry.writes.flatMap(([channel, ids]) =>
    channel === "messages" ? (ids as string[]) : [],
  );
}
