import type { RunMode } from "../../../src/shared/bundle.ts";
import { digestOf } from "../../../src/shared/plan.ts";
import { type AuditEntry, audit, auditAll } from "../audit/entry.ts";
import type { Query } from "../db/batch.ts";
import type { Env } from "../env.ts";
import { type Caller, isAdmin } from "../identity/caller.ts";
import { type Change, changesAttributes } from "./entry.ts";

/** Keeps each query's one parameter well inside what D1 takes. */
const ENTRIES_PER_QUERY = 500;

/** An entry names the version and its digest. The definition, which may hold a prompt, stays out. */
export function auditChanges(env: Env, caller: Caller, changes: Change[], mode: RunMode): Query[] {
  const entries = changes.map(
    (change): AuditEntry => ({
      event: change.outcome === "published" ? "record.published" : "record.saved",
      ...authorOf(caller),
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

export function auditDeletion(env: Env, caller: Caller, ref: string): Query {
  return audit(env, { event: "record.deleted", ...authorOf(caller), target: ref });
}

/** An admin acts for the deployment, so the tenant that they log in with has no claim to the entry. */
function authorOf(caller: Caller): Pick<AuditEntry, "actor" | "tenant"> {
  return { actor: caller.actor, tenant: isAdmin(caller) ? null : caller.actor.tenant };
}
