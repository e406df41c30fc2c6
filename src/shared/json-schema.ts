import { type OutputUnit, type Schema, Validator } from "@cfworker/json-schema";
import type { JsonSchema } from "./records/fields.ts";

/** What is wrong with `value` under `schema`, in words for a user or a model, or else undefined. */
export function schemaProblem(schema: JsonSchema, value: unknown): string | undefined {
  try {
    // The validator annotates the schema that it is given, and a definition's digest must not change.
    const validator = new Validator(structuredClone(schema) as Schema, "2020-12");
    const { errors } = validator.validate(value);
    return errors.length > 0 ? explain(errors) : undefined;
  } catch (error) {
    const [cause] = (error as Error).message.split("\n");
    return `The schema cannot be applied: ${cause}`;
  }
}

/** The validator lists each error before its causes, so the first with none is the one to report. */
function explain(errors: OutputUnit[]): string {
  const [error, next] = errors as [OutputUnit, ...OutputUnit[]];
  if (error.keyword === "anyOf" || error.keyword === "oneOf") {
    const options = Map.groupBy(errors.slice(1), ({ keywordLocation }) =>
      keywordLocation.startsWith(`${error.keywordLocation}/`)
        ? Number.parseInt(keywordLocation.slice(error.keywordLocation.length + 1), 10)
        : undefined,
    );
    options.delete(undefined);
    if (options.size > 0) return [...new Set([...options.values()].map(explain))].join(" Or ");
  }
  if (next && isCauseOf(next, error)) return explain(errors.slice(1));
  const path = decodeURIComponent(error.instanceLocation).split("/").slice(1);
  const missing = error.keyword === "required" && /"(.*)"/s.exec(error.error)?.[1];
  const field = path.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  if (missing) return `${[...field, missing].join(".")}: This field is required.`;
  const words = error.keyword === "false" ? "This field is not allowed." : error.error;
  return field.length > 0 ? `${field.join(".")}: ${words}` : words;
}

function isCauseOf(next: OutputUnit, { keyword, keywordLocation }: OutputUnit): boolean {
  if (next.keyword === "false") return keyword !== "false";
  return keyword === "if" || next.keywordLocation.startsWith(`${keywordLocation}/`);
}
