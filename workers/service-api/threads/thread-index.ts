import { type SqlBool, sql } from "kysely";
import { ownerOf } from "../../../src/shared/actor.ts";
import { MandateError } from "../../../src/shared/errors.ts";
import type { ResourceRef } from "../../../src/shared/records/fields.ts";
import type { ThreadRef } from "../../../src/shared/rpc.ts";
import { all, batch, db, first, listOf, type Query } from "../db/batch.ts";
import type { Tables } from "../db/tables.ts";
import type { Env } from "../env.ts";
import type { Caller } from "../identity/caller.ts";
import type { Metadata } from "./fields.ts";

export type ThreadStatus = Tables["threads"]["outcome"] | "busy";
export type ThreadRow = Tables["threads"] & { status: ThreadStatus };

export interface ThreadFields {
  metadata?: Metadata;
  resources?: ResourceRef[];
}

export interface ThreadSearch {
  metadata?: Metadata | null;
  ids?: string[] | null;
  status?: ThreadStatus | null;
  sort_by: "id" | "status" | "created_at" | "updated_at";
  sort_order: "asc" | "desc";
  limit: number;
  offset: number;
}

const STATUS = sql<ThreadStatus>`iif(exists (
  select 1 from runs where runs.owner = threads.owner and root_thread_id = threads.id
    and runs.status = 'pending' and job_id is null
), 'busy', outcome)`;

const threads = db.selectFrom("threads").selectAll().select(STATUS.as("status"));

export function threadQuery({ owner, thread_id }: ThreadRef): Query<ThreadRow> {
  return threads.where("owner", "=", owner).where("id", "=", thread_id);
}

export function noThread(threadId: string): MandateError {
  return new MandateError("not_found", `You have no thread "${threadId}".`);
}

/** The caller's own thread. Anyone else's is not found, and neither is a job's hidden one. */
export async function ownThread(
  env: Env,
  caller: Caller,
  thread_id: string,
): Promise<{ thread: ThreadRef; row: ThreadRow }> {
  const thread = { owner: ownerOf(caller.actor), thread_id };
  const row = await first(env.DB, threadQuery(thread));
  if (!row) throw noThread(thread_id);
  return { thread, row };
}

/** A thread that exists already is left as it is. */
export async function createThread(
  env: Env,
  thread: ThreadRef,
  { metadata = {}, resources = [] }: ThreadFields,
): Promise<{ row: ThreadRow; created: boolean }> {
  const now = Date.now();
  const insert = db.insertInto("threads").values({
    owner: thread.owner,
    id: thread.thread_id,
    metadata: JSON.stringify(metadata),
    resources: JSON.stringify(resources),
    outcome: "idle",
    temporary: 0,
    created_at: now,
    updated_at: now,
  });
  const [inserted, [row]] = await batch(env.DB, [
    insert.onConflict((conflict) => conflict.doNothing()).returning("id"),
    threadQuery(thread),
  ]);
  return { row: row as ThreadRow, created: inserted.length > 0 };
}

/** Replaces each given metadata key whole, and removes those given as null. */
export async function updateThread(
  env: Env,
  thread: ThreadRef,
  { metadata = {}, resources }: ThreadFields,
): Promise<ThreadRow> {
  const cleared = Object.fromEntries(Object.keys(metadata).map((key) => [key, null]));
  const update = db.updateTable("threads").set({
    metadata: sql`json_patch(json_patch(metadata, ${JSON.stringify(cleared)}), ${JSON.stringify(metadata)})`,
    resources: resources && JSON.stringify(resources),
    updated_at: Date.now(),
  });
  const [, [row]] = await batch(env.DB, [
    update.where("owner", "=", thread.owner).where("id", "=", thread.thread_id),
    threadQuery(thread),
  ]);
  if (!row) throw noThread(thread.thread_id);
  return row;
}

export function searchThreads(env: Env, owner: string, search: ThreadSearch): Promise<ThreadRow[]> {
  const { metadata, ids, status, sort_by, sort_order, limit, offset } = search;
  let query = threads.where("owner", "=", owner).where(sql<SqlBool>`not temporary`);
  if (ids) query = query.where("id", "in", listOf(ids));
  if (status) query = query.where(STATUS, "=", status);
  if (metadata) {
    query = query.where(sql<SqlBool>`not exists (
      select key, type, value from json_each(${JSON.stringify(metadata)})
      except select key, type, value from json_each(threads.metadata))`);
  }
  return all(env.DB, query.orderBy(sort_by, sort_order).orderBy("id").limit(limit).offset(offset));
}
