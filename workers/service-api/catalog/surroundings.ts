import { sql } from "kysely";
import type { Actor } from "../../../src/shared/actor.ts";
import type { RunMode } from "../../../src/shared/bundle.ts";
import { type AnyRecord, recordRef } from "../../../src/shared/records/record.ts";
import type { Attributes } from "../access/attributes.ts";
import { factsOf, rulesQuery } from "../access/facts.ts";
import { issuerLabel } from "../access/labels.ts";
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
  /** The other issuers that have the `iss` of a saved one. */
  rivals: Tables["labels"][];
  /** How many policies there are besides the saved ones. Counted only when one is saved. */
  otherPolicies: number;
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
  const issuerLabels = records.flatMap((record) =>
    record.kind === "issuer" ? issuerLabel(record.issuer) : [],
  );
  const savesPolicy = records.some(({ kind }) => kind === "policy");
  const declared = records.filter((record) => record.kind === "attribute");
  const [facts, entries, targets, delegations, dependents, passers, rivals, [policies]] =
    await batch(d1, [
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
      db
        .selectFrom("labels")
        .selectAll()
        .where("label", "in", listOf(issuerLabels))
        .where("ref", "not in", listOf(refs)),
      sql<{ count: number }>`select count(*) as count from records
      where kind = ${savesPolicy ? "policy" : null} and ref not in ${listOf(refs)}`,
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
    rivals,
    otherPolicies: policies?.count ?? 0,
  };
}
