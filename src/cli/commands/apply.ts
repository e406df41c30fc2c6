import { styleText } from "node:util";
import { structuredPatch } from "diff";
import { type AnswerOf, type Client, createClient } from "../../client/index.ts";
import { type AnyRecord, recordRef } from "../../shared/records/record.ts";
import { yamlOf } from "../../shared/yaml/written.ts";
import { secretUse, storedRecords } from "../catalog.ts";
import { type Filed, readRecords } from "../files/records.ts";
import { inFiles } from "../files/refusal.ts";
import { COMMAND } from "../package.ts";
import { type TargetOptions, targetOf } from "../target.ts";
import { dim, inert, note, type OutputOptions, report, withProgress } from "../terminal.ts";

export interface ApplyOptions extends OutputOptions {
  draft?: boolean;
  dryRun?: boolean;
}

type Change = AnswerOf<"POST /v1/apply">["changes"][number] & { diff: string[] };

const SIGNS = { created: "+", updated: "~", published: "~", unchanged: " " };

export async function apply(paths: string[], options: ApplyOptions & TargetOptions): Promise<void> {
  const filed = readRecords(paths);
  if (filed.size === 0) throw new Error(`There is no record in ${paths.join(", ")}.`);
  const target = targetOf(options);
  const doing = `${options.dryRun ? "Checking" : "Saving"} records at ${target.url}`;
  const client = createClient(target);
  const changes = await withProgress(doing, () => save(client, filed, options));
  await show(client, filed, changes, options);
}

export async function save(
  client: Client,
  filed: Filed,
  { draft, dryRun }: ApplyOptions,
): Promise<Change[]> {
  const records = [...filed.values()].map(({ record }) => record);
  const kinds = records.map(({ kind }) => kind);
  const stored = await storedRecords(client, kinds, draft ? "draft" : "live");
  const before = new Map(stored.map((record) => [recordRef(record), record]));
  const body = { records, draft, dry_run: dryRun };
  const { changes } = await client("POST /v1/apply", { body }).catch(async (error) => {
    throw await inFiles(error, client, filed);
  });
  return changes.map((change) => {
    const ref = recordRef(change);
    const [old, now] = [before.get(ref), filed.get(ref)?.record];
    return { ...change, diff: old && now && change.change !== "unchanged" ? diffOf(old, now) : [] };
  });
}

export async function show(
  client: Client,
  filed: Filed,
  changes: Change[],
  options: ApplyOptions,
): Promise<void> {
  const dry_run = options.dryRun ?? false;
  const tally = Object.entries(Object.groupBy(changes, ({ change }) => change))
    .map(([change, group]) => `${group.length} ${change}`)
    .join(", ");
  const ending = dry_run ? ". A dry run: nothing was saved." : options.draft ? ", as drafts." : ".";
  report(options, { dry_run, changes }, () => [
    ...changes.filter(({ change }) => change !== "unchanged").flatMap(linesOf),
    (tally || "No records") + ending,
  ]);
  for (const notice of await secretNotices(client, filed)) note(notice, "yellow");
}

function linesOf({ diff, change, version, ...record }: Change): string[] {
  const colour = (line: string) => (line[0] === "+" ? "green" : line[0] === "-" ? "red" : "dim");
  return [
    `${SIGNS[change]} ${recordRef(record)} ${dim(`${change}, version ${version}`)}`,
    ...diff.map((line) => `    ${styleText(colour(line), inert(line))}`),
  ];
}

function diffOf(old: AnyRecord, now: AnyRecord): string[] {
  // A save without `attributes` keeps those that are stored.
  const kept = "attributes" in old && { attributes: old.attributes };
  const [before, after] = [yamlOf(old), yamlOf({ ...now, ...kept, ...now })];
  const options = { context: 2, maxEditLength: 2000 };
  const hunks = structuredPatch("", "", before, after, "", "", options)?.hunks;
  if (!hunks) return [" (too many lines differ to show)"];
  return hunks.flatMap(({ lines }, index) => (index > 0 ? [" …", ...lines] : lines));
}

/** A record may name a secret that is missing, or sealed for elsewhere, and fails only in a run. */
async function secretNotices(client: Client, filed: Filed): Promise<Set<string>> {
  const uses = [...filed.values()].flatMap(({ record }) => secretUse(record) ?? []);
  if (uses.length === 0) return new Set();
  // The records are saved by now, so advice that cannot be had is no failure.
  const { secrets } = await client("GET /v1/secrets").catch(() => ({ secrets: undefined }));
  if (!secrets) return new Set();
  const notices = uses.flatMap(({ name, origin }) => {
    const origins = secrets.find((secret) => secret.name === name)?.origins;
    const set = `${COMMAND} secret set ${name}`;
    if (!origins) return `The secret "${name}" is not stored yet. Store it with: ${set}`;
    if (origins.includes(origin)) return [];
    return `The secret "${name}" may not go to ${origin}. To allow that: ${set} --origin <url>`;
  });
  return new Set(notices);
}
