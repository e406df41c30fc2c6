import { schemaProblem } from "../../../src/shared/json-schema.ts";
import type { JsonSchema } from "../../../src/shared/records/fields.ts";

/** Reads a structured answer. Models often fence their JSON, so a fence round all of it is dropped. */
export function readOutput(
  schema: JsonSchema,
  answer: string,
): { value: unknown } | { problem: string } {
  const text = answer.trim();
  const json = text.startsWith("```") && text.endsWith("```") ? text.slice(3, -3) : text;
  let value: unknown;
  try {
    value = JSON.parse(json.replace(/^json/i, ""));
  } catch {
    return { problem: "It is not JSON." };
  }
  const problem = schemaProblem(schema, value);
  return problem ? { problem } : { value };
}
