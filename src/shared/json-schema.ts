import { type Schema, Validator } from "@cfworker/json-schema";
import type { JsonSchema } from "./records/fields.ts";

/** What is wrong with `value` under `schema`, in words for a user or a model, or else undefined. */
export function schemaProblem(schema: JsonSchema, value: unknown): string | undefined {
  // The validator annotates the schema that it is given, and a definition's digest must not change.
  const validator = new Validator(structuredClone(schema) as Schema, "2020-12");
  const { errors } = validator.validate(value);
  const cause = errors.findLast(({ keyword }) => keyword !== "false") ?? errors.at(-1);
  if (!cause) return undefined;
  const field = decodeURIComponent(cause.instanceLocation).slice(2).replaceAll("/", ".");
  return field ? `${field}: ${cause.error}` : cause.error;
}
