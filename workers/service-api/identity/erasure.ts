import { type RawBuilder, type SqlBool, sql } from "kysely";
import { type ActorScope, scopeKey } from "../access/standing.ts";
import { db, type Query } from "../db/batch.ts";
import type { Tables } from "../db/tables.ts";

/** The tables whose rows go with their `owner`, whether or not a thread leads to them. */
const REMAINS = [
  "decisions",
  "questions",
  "callbacks",
  "live_usage",
  "starts",
  "deliveries",
] as const;

/** D1 gives a statement 30 seconds, and answers nobody else meanwhile. */
const ROWS_PER_PASS = 50_000;

/** Whether the column `owner` of `table` names an actor in the scope. It needs an index there. */
export function ownedBy(scope: ActorScope, table: keyof Tables): RawBuilder<SqlBool> {
  const { issuer, tenant, subject } = scope;
  if (subject !== null) return sql`owner = ${scopeKey(scope)}`;
  // An owner is `["issuer","tenant","subject"]`, so those of one issuer and tenant sort together.
  const under = (start: RawBuilder<unknown>) => sql<SqlBool>`owner
    between ${start} || ${`${JSON.stringify(tenant)},`} and ${start} || ${`${JSON.stringify(tenant)},~`}`;
  if (issuer !== null) return under(sql`${`[${JSON.stringify(issuer)},`}`);
  const rows = sql.table(table);
  // Finds the issuers by skipping through the index, from each to the next.
  return sql`owner in (
    with recursive issuers(start) as (
      select '' union all
      select (select substr(owner, 1, instr(owner, ',')) from ${rows}
        where owner > iif(start = '', '', start || '~') order by owner limit 1)
      from issuers where start is not null
    )
    select owner from issuers cross join ${rows} on ${under(sql`start`)})`;
}

/**
 * Erases what D1 still holds of the scope once its threads are gone, but for audit entries. The
 * last query has a row if another pass is needed.
 */
export function eraseRemains(scope: ActorScope): Query[] {
  const { issuer, tenant } = scope;
  const spending = db.deleteFrom("spending").where("tenant", "=", tenant ?? "");
  const deletions = REMAINS.map((table) => {
    const owned = ownedBy(scope, table);
    return db.deleteFrom(table).where(table === "decisions" ? someOf(table, owned) : owned);
  });
  // A tenant that goes on keeps what its erased users have used, under no name.
  const nobody = scopeKey({ issuer, tenant, subject: "" });
  const used =
    issuer === null
      ? sql<SqlBool>`tenant = ${tenant}`
      : sql<SqlBool>`${ownedBy(scope, "usage")} and owner != ${nobody}`;
  const accounts =
    issuer === null
      ? [
          spending,
          db.deleteFrom("usage").where(someOf("usage", used)),
          db.deleteFrom("api_keys").where("tenant", "=", tenant),
        ]
      : [
          spending.where(ownedBy(scope, "spending")),
          db.updateTable("usage").set({ owner: nobody }).where(someOf("usage", used)),
        ];
  const left = (["threads", "runs", "decisions"] as const).map(
    (table) => sql`exists (select 1 from ${sql.table(table)} where ${ownedBy(scope, table)})`,
  );
  const unfinished = sql`select 1 where ${sql.join(left, sql` or `)}
    or exists (select 1 from usage where ${used})`;
  return [...deletions, ...accounts, unfinished];
}

function someOf(table: keyof Tables, rows: RawBuilder<SqlBool>): RawBuilder<SqlBool> {
  return sql`rowid in (select rowid from ${sql.table(table)} where ${rows} limit ${ROWS_PER_PASS})`;
}
