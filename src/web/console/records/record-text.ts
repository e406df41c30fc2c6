import { Document, isMap, isNode, isScalar, isSeq, parseDocument, visit } from "yaml";
import type { Problem } from "../../../shared/problems.ts";
import { SubagentLink } from "../../../shared/records/agent.ts";
import { type AnyRecord, checkRecords, RECORD_SCHEMAS } from "../../../shared/records/record.ts";

/** A problem, with the line that it is on. The first line is 1. */
export interface Flaw extends Problem {
  line?: number;
}

export interface Reading {
  /** Absent when there are flaws. */
  record?: AnyRecord;
  /** What the text holds, valid or not. */
  data?: unknown;
  flaws: Flaw[];
}

export type Identity = Pick<AnyRecord, "kind" | "name">;

const { name: _, ...LINK_DEFAULTS } = SubagentLink.parse({ name: "any" });

/** The record as a person would write it: without the fields that only repeat a default. */
export function textOf(record: AnyRecord): string {
  const schema = RECORD_SCHEMAS[record.kind];
  const fields = Object.entries(record).filter(([key, value]) => {
    const implied: Record<string, unknown> = schema.safeParse(without(record, key)).data ?? {};
    return !isSame(implied[key], value);
  });
  const brief: Record<string, unknown> = Object.fromEntries(fields);
  for (const key of ["tools", "skills", "subagents"] as const) {
    if (record.kind === "agent" && key in brief) brief[key] = record[key].map(briefLink);
  }
  const document = new Document(brief, { aliasDuplicateObjects: false });
  visit(document, {
    Seq(_key, list) {
      list.flow = list.items.every(isScalar) && JSON.stringify(list).length < 60;
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

/** Makes every check that needs no other record. The API makes the rest on saving. */
export function read(text: string, identity: Identity): Reading {
  const document = parseDocument(text, { merge: true, prettyErrors: false });
  const flaws = document.errors.map(({ code, message, pos }) => ({
    path: "",
    line: lineAt(text, pos[0]),
    message: code === "MULTIPLE_DOCS" ? "Keep to one record here" : message,
  }));
  if (flaws.length > 0) return { flaws };
  let data: unknown;
  try {
    data = document.toJS();
    JSON.stringify(data);
  } catch (error) {
    // An alias without an anchor, too many aliases, or one inside its own anchor.
    return { flaws: [{ path: "", message: (error as Error).message }] };
  }
  const checked = checkRecords([data]);
  const [record] = checked.ok ? checked.value : [];
  const problems = checked.ok ? renamings(record, identity) : checked.problems;
  return problems.length > 0 ? { data, flaws: placed(text, problems) } : { data, record, flaws };
}

export function placed(text: string, problems: Problem[]): Flaw[] {
  const { contents } = parseDocument(text);
  return problems.map((problem) => {
    const offset = offsetOf(contents, problem.path.split(/[.[\]]+/));
    return { ...problem, line: offset === undefined ? undefined : lineAt(text, offset) };
  });
}

function renamings(record: Identity | undefined, identity: Identity): Problem[] {
  return (["kind", "name"] as const)
    .filter((path) => record?.[path] !== identity[path])
    .map((path) => ({ path, message: `Keep "${identity[path]}", or create a new record` }));
}

/** Where the path leads, or the deepest part of it that exists. */
function offsetOf(node: unknown, [step, ...rest]: string[]): number | undefined {
  const pair = isMap(node) ? node.items.find(({ key }) => String(key) === step) : undefined;
  const item = step && isSeq(node) ? node.items[Number(step)] : undefined;
  const start = pair?.key ?? item;
  return isNode(start) ? (offsetOf(pair?.value ?? item, rest) ?? start.range?.[0]) : undefined;
}

function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

function briefLink(link: { name: string }): object | string {
  const changed = changesFrom(LINK_DEFAULTS, link);
  return Object.keys(changed).length > 1 ? changed : link.name;
}

function changesFrom(defaults: Record<string, unknown>, value: object): object {
  const changes = Object.entries(value).filter(([key, field]) => !isSame(defaults[key], field));
  return Object.fromEntries(
    changes.map(([key, field]) => [
      key,
      field.constructor === Object ? changesFrom(Object(defaults[key]), field) : field,
    ]),
  );
}

function without(record: object, key: string): object {
  return Object.fromEntries(Object.entries(record).filter(([other]) => other !== key));
}

function isSame(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}
