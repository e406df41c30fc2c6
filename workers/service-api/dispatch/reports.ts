import { waitUntil } from "cloudflare:workers";
import type { Report } from "../../../src/shared/rpc.ts";
import { approvalEntries } from "../approvals/audit-trail.ts";
import { indexQuestion } from "../approvals/question-index.ts";
import { auditAll } from "../audit/entry.ts";
import { batch } from "../db/batch.ts";
import type { Env } from "../env.ts";
import { bookUsage } from "../usage/ledger.ts";
import { deliverNew } from "../webhooks/deliver.ts";
import { enqueue } from "../webhooks/outbox.ts";
import { changesOf } from "./run-index.ts";

/** Stores all that follows from a thread's reports in one transaction, which is safe to repeat. */
export async function takeReports(env: Env, reports: Report[]): Promise<void> {
  const [queued] = await batch(env.DB, [
    enqueue(reports, Date.now()),
    auditAll(env, reports.flatMap(approvalEntries)),
    ...[changesOf, indexQuestion, bookUsage].flatMap((queriesOf) => reports.flatMap(queriesOf)),
  ]);
  waitUntil(deliverNew(env, queued));
}
