import { sql } from "kysely";
import type { Actor } from "../../../src/shared/actor.ts";
import type { RunMode } from "../../../src/shared/bundle.ts";
import { type AnyRecord, recordRef } from "../../../src/shared/records/record.ts";
import type { Attributes } from "../access/attributes.ts";
import { factsOf, rulesQuery } from "../access/facts.ts";
import type { Rules } from "../access/rules.ts";
import { batch, db, listOf } from "../db/batch.ts";
import type { Tables } from "../db/tables.ts";
import type { StoredEntry } from "./entry.ts";
import { promptFields, requiredRefs, stateLabel } from "./needs.ts";
import { entriesQuery, entryOf } from "./store.ts";

/** The part of the catalog that a save touches, as of `rules.revision`. */
export interface Surroundings {
  rules: Rules;
  /** What is stored under the names of the saved records. */
  entries: Map<string, StoredEntry>;
  /** The records that they link. */
  targets: Map<string, { published: boolean; attributes: Attributes }>;
  /** Every link between agents below them. */
  delegations: { ref: string; mode: RunMode; target: string }[];
  /** The records that use an attribute which is being declared anew. */
  dependents: StoredEntry[];
  /** Which agents pass the state keys that the saved prompts use. */
  passers: Tables["labels"][];
}

export async function readSurroundings(
  d1: D1Database,
  actor: Actor,
  records: AnyRecord[],
): Promise<Surroundings> {
  const refs = records.map(recordRef);
  const linked = new Set(records.flatMap(requiredRefs));
  const stateLabels = records.flatMap((record) =>
    record.kind === "agent"
      ? promptFields(record.prompt, "state").map((key) => stateLabel(record.name, key))
      : [],
  );
  const declared = records.filter((record) => record.kind === "attribute");
  const [facts, entries, targets, delegations, dependents, passers] = await batch(d1, [
    rulesQuery(actor, listOf([...refs, ...linked])),
    entriesQuery(listOf(refs)),
    db
      .selectFrom("records")
      .select(["ref", "live", "attributes"])
      .where("ref", "in", listOf(linked)),
    sql<Tables["links"]>`
      with recursive below(ref) as (
        select * from ${listOf(linked)}
        union select target from below cross join links using (ref) where +target glob 'agent:*'
      )
      select links.* from below cross join links using (ref) where +target glob 'agent:*'`,
    entriesQuery(sql`(
      select links.ref from json_each(${JSON.stringify(declared)}) declared
      cross join records on records.ref = 'attribute:' || (declared.value ->> 'name')
      cross join versions on versions.ref = records.ref and version = live
        and definition != json(declared.value)
      cross join links on target = records.ref
    )`),
    db.selectFrom("labels").selectAll().where("label", "in", listOf(stateLabels)),
  ]);
  return {
    rules: factsOf(actor, facts).rules,
    entries: new Map(entries.map((row) => [row.ref, entryOf(row)])),
    targets: new Map(
      targets.map(({ ref, live, attributes }) => [
        ref,
        { published: live !== null, attributes: JSON.parse(attributes) },
      ]),
    ),
    delegations,
    dependents: dependents.map(entryOf),
    passers,
  };
}
