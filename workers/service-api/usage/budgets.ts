import { sql } from "kysely";
import type { Actor, ActorRef } from "../../../src/shared/actor.ts";
import { MandateError } from "../../../src/shared/errors.ts";
import type { AttributeRecord } from "../../../src/shared/records/access.ts";
import type { BudgetRecord } from "../../../src/shared/records/budget.ts";
import { actorVariable, declarationsOf } from "../access/attributes.ts";
import { conditionsOf } from "../access/conditions.ts";
import type { Query } from "../db/batch.ts";
import { accountsOf, periodsAt } from "./ledger.ts";

/** A budget that the actor has used up, or an attribute that its condition may read. */
export interface BudgetRow {
  definition: string;
}

/** Reads, in one statement, the budgets that the actor's ended and live runs have used up. */
export function spentBudgetsQuery(actor: ActorRef, now: number): Query<BudgetRow> {
  const periods = periodsAt(now);
  const used = Object.entries(accountsOf(actor)).flatMap(([per, { tenant, owner }]) => {
    const live = owner ? sql`owner = ${owner}` : sql`tenant = ${tenant}`;
    return Object.entries(periods).map(
      ([period, key]) => sql`when ${`${per} ${period}`} then
        (select total(tokens) from live_usage where ${live}) + (select total(tokens) from spending
          where tenant = ${tenant} and owner = ${owner} and period = ${key})`,
    );
  });
  const definitions = sql`select definition from records
    cross join versions on versions.ref = records.ref and version = live`;
  return sql`with spent as materialized (
      ${definitions} where kind = 'budget' and definition ->> 'tokens' <=
        case (definition ->> 'per') || ' ' || (definition ->> 'period')
        ${sql.join(used, sql` `)} end
      order by name
    )
    select * from spent
    union all ${definitions} where kind = 'attribute' and exists (select 1 from spent)`;
}

export function demandBudget(actor: Actor, rows: BudgetRow[], now: number): void {
  const refusal = budgetRefusal(actor, rows, now);
  if (refusal) throw refusal;
}

/** A spent budget applies to an actor unless its `when` is exactly false. */
export function budgetRefusal(
  actor: Actor,
  rows: BudgetRow[],
  now: number,
): MandateError | undefined {
  if (rows.length === 0) return undefined;
  const records = rows.map((row): BudgetRecord | AttributeRecord => JSON.parse(row.definition));
  const declarations = declarationsOf(records.filter((record) => record.kind === "attribute"));
  const conditions = conditionsOf("budget", declarations);
  const variables = { actor: actorVariable(actor) };
  const spent = records
    .filter((record) => record.kind === "budget")
    .filter(({ when }) => when === undefined || conditions.test(when, variables) !== false);
  // The budget that lasts longer says when the actor can go on.
  const budget = spent.find(({ period }) => period === "month") ?? spent[0];
  if (!budget) return undefined;
  const { name, per, period, tokens } = budget;
  const resets_at = endOf(period, new Date(now)).toISOString();
  const message = `The budget "${name}" of ${tokens} tokens a ${period} for each ${per} is spent. It starts again at ${resets_at}.`;
  return new MandateError("budget_exceeded", message, { budget: name, resets_at });
}

function endOf(period: BudgetRecord["period"], now: Date): Date {
  const [year, month, day] = [now.getUTCFullYear(), now.getUTCMonth(), now.getUTCDate()];
  return new Date(period === "day" ? Date.UTC(year, month, day + 1) : Date.UTC(year, month + 1));
}
