import type { Database } from "./database.ts";
import { hasLetters } from "./outbox.ts";
import { nextExpiry } from "./questions.ts";
import { nextSweep } from "./retention.ts";

/** A thread's one alarm, set for the first of: a retry of the outbox, an expiry, a sweep. */
export class Alarm {
  readonly #ctx: DurableObjectState;
  #at = Infinity;

  constructor(ctx: DurableObjectState) {
    this.#ctx = ctx;
  }

  /** The alarm has rung, or was deleted with the thread. */
  forget(): void {
    this.#at = Infinity;
  }

  schedule(db: Database): void {
    const now = Date.now();
    const retry = now + db.facts.limits.watchdog_seconds * 1000;
    const expiry = nextExpiry(db) ?? Infinity;
    const at = Math.min(
      hasLetters(db) ? retry : Infinity,
      expiry > now ? expiry : retry,
      nextSweep(db) ?? Infinity,
    );
    // A busy thread must not put its retry off for ever.
    const postponesRetry = at === retry && this.#at < at;
    if (at === Infinity || at === this.#at || postponesRetry) return;
    this.#at = at;
    this.#ctx.waitUntil(this.#ctx.storage.setAlarm(at));
  }
}
