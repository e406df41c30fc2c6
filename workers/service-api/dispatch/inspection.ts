import type { Actor } from "../../../src/shared/actor.ts";
import { factsOf, rulesQuery } from "../access/facts.ts";
import { judgeOf } from "../access/rules.ts";
import { batch, db, listOf } from "../db/batch.ts";
import type { Env } from "../env.ts";

/**
 * Which of the agents' runs the actor may inspect, inside its own tenant.
 * An agent that was deleted is judged without attributes.
 */
export async function inspectedAmong(
  env: Env,
  actor: Actor,
  agents: Iterable<string>,
): Promise<Set<string>> {
  const names = [...new Set(agents)];
  const refs = listOf(names.map((name) => `agent:${name}`));
  const [facts, rows] = await batch(env.DB, [
    rulesQuery(actor, refs),
    db.selectFrom("records").select(["name", "attributes"]).where("ref", "in", refs),
  ]);
  const judge = judgeOf(factsOf(actor, facts).rules, actor);
  const held = new Map(rows.map(({ name, attributes }) => [name, JSON.parse(attributes)]));
  const mayInspect = (name: string): boolean =>
    judge("inspect", { kind: "agent", name, attributes: held.get(name) ?? {} }).allowed;
  return new Set(names.filter(mayInspect));
}
