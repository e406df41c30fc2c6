import { type RawBuilder, type SqlBool, sql } from "kysely";
import type { ThreadRef } from "../../../src/shared/rpc.ts";
import { type ActorScope, scopeKey } from "../access/standing.ts";
import { db, type Query } from "../db/batch.ts";

/** The tables whose rows belong to the actor in their column `owner`. */
const OWNED = [
  "threads",
  "runs",
  "decisions",
  "questions",
  "callbacks",
  "live_usage",
  "starts",
  "deliveries",
] as const;

/** Whether the column `owner` names an actor in the scope. */
export function ownedBy(scope: ActorScope): RawBuilder<SqlBool> {
  if (scope.subject !== null) return sql`owner = ${scopeKey(scope)}`;
  const { issuer, tenant } = scope;
  return sql`(owner ->> 1 = ${tenant} and owner ->> 0 = coalesce(${issuer}, owner ->> 0))`;
}

/** Unlists threads whose objects are gone. */
export function eraseThreadRows(threads: ThreadRef[]): Query[] {
  const listed = sql`(select value ->> 'owner', value ->> 'thread_id'
    from json_each(${JSON.stringify(threads)}))`;
  return [
    sql`delete from decisions where (owner, run_id) in (
      select owner, id from runs where (owner, root_thread_id) in ${listed})`,
    sql`delete from runs where (owner, root_thread_id) in ${listed}`,
    sql`delete from threads where (owner, id) in ${listed}`,
  ];
}

/** All that D1 still holds of the scope once its threads are gone, but for audit entries. */
export function eraseRemains(scope: ActorScope): Query[] {
  const { issuer, tenant } = scope;
  const owned = ownedBy(scope);
  const spending = db.deleteFrom("spending").where("tenant", "=", tenant ?? "");
  const deletions = OWNED.map((table) => db.deleteFrom(table).where(owned));
  if (issuer === null) {
    const keys = db.deleteFrom("api_keys").where("tenant", "=", tenant);
    return [...deletions, spending, keys, db.deleteFrom("usage").where("tenant", "=", tenant)];
  }
  // The tenant goes on, so what its erased users have used still counts, under no name.
  const nobody = scopeKey({ issuer, tenant, subject: "" });
  return [
    ...deletions,
    spending.where(sql<SqlBool>`case when owner != '' then ${owned} end`),
    db.updateTable("usage").set({ owner: nobody }).where(owned),
  ];
}
