/** What outlives a turn for the sake of later requests: remembered subagents, and summaries. */
import type { Message } from "../../../src/shared/messages.ts";
import type { Summary } from "../protocol.ts";
import type { Database } from "./database.ts";
import { chainTo, head } from "./segments.ts";
import { readMessages } from "./transcript.ts";

export function remember(db: Database, key: string, callId: string): void {
  insert(db, `call:${key}`, callId);
}

/** Only the current branch is remembered: an edit takes back what subagents heard after it. */
export function recall(db: Database, key: string, exceptCallId: string): Message[] {
  const segments = chainTo(db, head(db)?.n ?? null);
  const conversations = db
    .bodies<string>("SELECT body FROM memories WHERE key = ?", `call:${key}`)
    .filter((callId) => callId !== exceptCallId);
  return readMessages(db, { conversations, segments });
}

export function keepSummary(db: Database, summary: Summary): void {
  db.purge("memories WHERE key = ?", `summary:${summary.key}`);
  insert(db, `summary:${summary.key}`, summary);
}

export function summaries(db: Database): Summary[] {
  return db.bodies("SELECT body FROM memories WHERE key LIKE 'summary:%'");
}

function insert(db: Database, key: string, value: string | Summary): void {
  db.run("INSERT INTO memories (key, body) VALUES (?, ?)", key, db.pack(value));
}
