import type { EventBody } from "../../../src/shared/events.ts";
import { inCallOrder, type Message } from "../../../src/shared/messages.ts";
import { elide } from "../artifacts/moving.ts";
import type { Database } from "./database.ts";
import { ROOT } from "./event-log.ts";

/** How much text one read carries whole. Two reads of it still fit one 32 MiB RPC message. */
export const READ_CHARS = 7_000_000;

export interface Selection {
  conversations?: string[];
  /** Defaults to all. */
  segments?: number[];
  through?: number;
}

/**
 * Stored messages, oldest first. Those that come before the last `READ_CHARS` lose their text,
 * except the latest reply, whose calls may have yet to be made.
 */
export function readMessages(db: Database, selection: Selection): Message[] {
  const { conversations = [ROOT], segments, through = Number.MAX_SAFE_INTEGER } = selection;
  const rows = db.all<{ seq: number }>(
    `SELECT seq FROM events INDEXED BY transcripts
     WHERE conversation IN (SELECT value FROM json_each(?1)) AND seq <= ?3
       AND (?2 IS NULL OR segment IN (SELECT value FROM json_each(?2)))`,
    JSON.stringify(conversations),
    segments ? JSON.stringify(segments) : null,
    through,
  );
  const newestFirst = db.each<{ body: string }>(
    "SELECT body FROM events WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq DESC",
    JSON.stringify(rows.map(({ seq }) => seq)),
  );
  let room = READ_CHARS;
  let replies = 0;
  const messages = Array.from(newestFirst, ({ body }) => {
    const json = db.json(body);
    const { message }: Extract<EventBody, { type: "message" }> = JSON.parse(json);
    room -= json.length;
    const isLatestReply = message.role === "ai" && ++replies === 1;
    return room < 0 && !isLatestReply ? elide(message) : message;
  });
  return inCallOrder(messages.reverse());
}

export function messagesFrom(db: Database, messageId: string): Message[] {
  const messages = readMessages(db, {});
  return messages.slice(messages.findIndex(({ id }) => id === messageId));
}

/** The ids of the input to each reply among `segments` that never got a message. */
export function unansweredIn(db: Database, segments: number[]): string[] {
  const rows = db.all<{ id: string }>(
    `SELECT message_id AS id FROM events INDEXED BY transcripts
     WHERE conversation = ?1 AND segment IN (
       SELECT parent FROM segments
       WHERE n IN (SELECT value FROM json_each(?2)) AND source = 'loop'
         AND NOT EXISTS (SELECT 1 FROM events WHERE conversation = ?1 AND segment = n))`,
    ROOT,
    JSON.stringify(segments),
  );
  return rows.map(({ id }) => id);
}

/** The messages of several conversations, by conversation, within the size of one read. */
export function readEach(db: Database, conversations: string[]): Map<string, Message[]> {
  const rows = db.all<{ message_id: string; conversation: string }>(
    "SELECT message_id, conversation FROM events WHERE conversation IN (SELECT value FROM json_each(?))",
    JSON.stringify(conversations),
  );
  const homes = new Map(rows.map((row) => [row.message_id, row.conversation]));
  return Map.groupBy(readMessages(db, { conversations }), ({ id }) => homes.get(id) ?? ROOT);
}
