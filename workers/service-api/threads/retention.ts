import { type SqlBool, sql } from "kysely";
import { z } from "zod";
import { DAY_MS } from "../../../src/shared/limits.ts";
import { log, logFault } from "../../../src/shared/log.ts";
import { sweepQuestions } from "../approvals/retention.ts";
import { all, batch, db } from "../db/batch.ts";
import { type Env, limitsOf } from "../env.ts";
import { sweepUsage } from "../usage/ledger.ts";
import { sweepStarts } from "../usage/starts.ts";
import { sweepDeliveries } from "../webhooks/outbox.ts";
import { deleteThread } from "./deletion.ts";

/** One invocation may make 1,000 D1 queries. What is left waits for the next sweep. */
const THREADS_PER_SWEEP = 500;
const DECISIONS_PER_SWEEP = 50_000;

const RetentionDays = z.coerce.number().positive();

/** Deletes the threads, and the rows of D1 that are past their retention. */
export async function sweep(env: Env, now: number): Promise<void> {
  const { trace_days, usage_days } = limitsOf(env);
  const tracesFrom = now - trace_days * DAY_MS;
  const days = env.THREAD_RETENTION_DAYS;
  const threadsFrom = days ? now - RetentionDays.parse(days) * DAY_MS : 0;
  await deleteDecisions(env, tracesFrom);
  await batch(env.DB, [
    ...sweepQuestions(tracesFrom),
    sweepDeliveries(now),
    sweepStarts(now),
    sweepUsage(now - usage_days * DAY_MS),
  ]);
  const due = await all(
    env.DB,
    db
      .selectFrom("threads")
      .select(["owner", "id as thread_id"])
      .where(sql<SqlBool>`(temporary = 0 and updated_at < ${threadsFrom}
        or temporary = 1 and updated_at < ${Math.max(threadsFrom, tracesFrom)})`)
      .where(sql<SqlBool>`not exists (select 1 from runs where runs.owner = threads.owner
        and root_thread_id = threads.id and status = 'pending')`)
      .limit(THREADS_PER_SWEEP),
  );
  for (const thread of due) {
    await deleteThread(env, thread).catch((error) => logFault("sweep.failed", error));
  }
  if (due.length > 0) log("sweep.finished", { threads: due.length });
}

/** A run id that is still only claimed was left by a dispatch that never reached the Runtime. */
async function deleteDecisions(env: Env, before: number): Promise<void> {
  const old = db
    .selectFrom("decisions")
    .where("created_at", "<", before)
    .orderBy("created_at")
    .limit(DECISIONS_PER_SWEEP);
  await batch(env.DB, [
    db.deleteFrom("runs").where("status", "=", "claimed").where("id", "in", old.select("run_id")),
    db.deleteFrom("decisions").where("id", "in", old.select("id")),
  ]);
}
