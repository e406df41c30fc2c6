import type { Actor } from "../../../src/shared/actor.ts";
import type { RunMode } from "../../../src/shared/bundle.ts";
import { MandateError } from "../../../src/shared/errors.ts";
import type { Plan } from "../../../src/shared/plan.ts";
import type { ResourceAction } from "../../../src/shared/records/access.ts";
import type { ResourceRef } from "../../../src/shared/records/fields.ts";

export interface RunRequest {
  actor: Actor;
  agent: string;
  mode: RunMode;
}

export interface Ruling {
  allowed: boolean;
  /** `role:<name>`, `policy:<name>`, `key:<id>`, or else `no_grant`, `key_revoked` or `deleted`. */
  rule: string;
  /** Why the rule's condition could not be evaluated, when a forbid applies for that reason. */
  error?: string;
}

export interface Verdict extends Ruling {
  resource: ResourceRef;
  action: ResourceAction;
  /** Whether a denial refuses the run, rather than leaving something out of it. */
  required: boolean;
  /** What an optional resource is left out for, though it is allowed itself. */
  blocked_by?: ResourceRef[];
}

export type Decision = {
  revision: number;
  /** `use` of each resource that was considered, and `edit` of each draft. */
  verdicts: Verdict[];
  /** The required resources that were denied. */
  denied: ResourceRef[];
} & ({ allowed: true; plan: Plan } | { allowed: false; plan?: undefined });

export function refusalOf(denied: string[], details?: Record<string, unknown>): MandateError {
  const more = denied.length > 10 ? ` and ${denied.length - 10} more` : "";
  const message = `You lack permission for ${denied.slice(0, 10).join(", ")}${more}. A role or a policy must allow it.`;
  return new MandateError("permission_denied", message, { denied, ...details });
}
