import { sql } from "kysely";
import type { ThreadRef } from "../../../src/shared/rpc.ts";
import { db, type Query } from "../db/batch.ts";

/** Comes before the thread's runs are deleted. */
export function forgetQuestions({ owner, thread_id }: ThreadRef): Query[] {
  return [
    db.deleteFrom("questions").where("owner", "=", owner).where("root_thread_id", "=", thread_id),
    sql`delete from callbacks where owner = ${owner} and run_id in (
      select id from runs where owner = ${owner} and root_thread_id = ${thread_id})`,
  ];
}

/** A question that still waits keeps its row and its callback URL, however old. */
export function sweepQuestions(before: number): Query[] {
  return [
    sql`delete from questions where seq in (
      select seq from questions where closed_at < ${before} limit 10000)`,
    sql`delete from callbacks where hash in (
      select hash from callbacks where created_at < ${before}
        and not exists (select 1 from questions where id = question_id) limit 10000)`,
  ];
}
