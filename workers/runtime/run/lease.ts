import { isPassing, MandateError, unwrap } from "../../../src/shared/errors.ts";
import { within, withRetries } from "../../../src/shared/retry.ts";
import type { AuthorityApi, Renewal } from "../../../src/shared/rpc.ts";
import type { Order } from "./run-store.ts";

/** A decision is good for a few seconds. A step that starts later needs it confirmed first. */
export class Lease {
  readonly #authority: AuthorityApi;
  readonly #order: Order;
  #decidedAt: number;
  #revision: number;
  #renewing: Promise<void> | undefined;

  constructor(authority: AuthorityApi, order: Order) {
    this.#authority = authority;
    this.#order = order;
    this.#decidedAt = order.decision.iat * 1000;
    this.#revision = order.decision.revision;
  }

  /** Rejects when the actor may no longer run the plan, or when nobody can say. */
  async hold(tokens: number): Promise<void> {
    if (Date.now() - this.#decidedAt < this.#order.limits.lease_seconds * 1000) return;
    this.#renewing ??= withRetries("The access check", () => this.#renew(tokens)).finally(() => {
      this.#renewing = undefined;
    });
    await this.#renewing;
  }

  async #renew(tokens: number): Promise<void> {
    const { run_id, actor, mode, plan } = this.#order;
    const renewal = { run_id, actor, mode, tokens, revision: this.#revision };
    // The new lease counts from the question, since a right may be taken while the answer travels.
    const askedAt = Date.now();
    let answer = await this.#ask(renewal);
    if (answer === "stale") answer = await this.#ask({ ...renewal, plan });
    if (answer === "stale")
      throw new MandateError("unavailable", "The access check gave no answer.");
    this.#decidedAt = askedAt;
    this.#revision = answer.revision;
  }

  async #ask(renewal: Renewal): Promise<{ revision: number } | "stale"> {
    const patience = (this.#order.limits.decision_seconds + 1) * 1000;
    const outcome = await within(patience, this.#authority.renew(renewal), () => {
      throw new Error("No answer in time.");
    });
    if (!outcome.ok && isPassing(outcome.error)) throw new Error(outcome.error.message);
    return unwrap(outcome);
  }
}
