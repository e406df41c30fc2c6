import type { ActorRef } from "../../../src/shared/actor.ts";
import type { RunMode } from "../../../src/shared/bundle.ts";
import { digestOf } from "../../../src/shared/plan.ts";
import { type AuditEntry, auditAll } from "../audit/entry.ts";
import type { Query } from "../db/batch.ts";
import type { Env } from "../env.ts";
import { type Change, changesAttributes } from "./entry.ts";

/** Keeps each query's one parameter well inside what D1 takes. */
const ENTRIES_PER_QUERY = 500;

/** An entry names the version and its digest. The definition, which may hold a prompt, stays out. */
export function auditChanges(env: Env, actor: ActorRef, changes: Change[], mode: RunMode): Query[] {
  const entries = changes.map(
    (change): AuditEntry => ({
      event: change.outcome === "published" ? "record.published" : "record.saved",
      actor,
      target: change.after.ref,
      details: {
        change: change.outcome,
        mode,
        version: change.saved.version,
        digest: digestOf(change.saved.definition),
        attributes_changed: changesAttributes(change),
      },
    }),
  );
  const chunks = Map.groupBy(entries, (_, index) => Math.floor(index / ENTRIES_PER_QUERY));
  return [...chunks.values()].map((chunk) => auditAll(env, chunk));
}
