import { DurableObject } from "cloudflare:workers";
import pLimit from "p-limit";
import { ownerOf, refOf } from "../../../src/shared/actor.ts";
import { MandateError, outcomeOf } from "../../../src/shared/errors.ts";
import { pastLimit } from "../../../src/shared/limits.ts";
import { log, logFault } from "../../../src/shared/log.ts";
import { withRetries } from "../../../src/shared/retry.ts";
import type { Dispatch, DispatchResult } from "../../../src/shared/rpc.ts";
import type { Run } from "../../../src/shared/runs.ts";
import { type Env, threadObject } from "../env.ts";
import { checksUpTo, inspect } from "../gate/inspect.ts";
import { verifyBundle } from "../gate/verify.ts";
import type { Admission, Claim, RunApi, ThreadApi } from "../protocol.ts";
import { Attempt } from "./attempt.ts";
import { execute } from "./execute.ts";
import { type Order, RunStore } from "./run-store.ts";

/** A queued run is woken by its thread. Looking for itself this much less often is only a backstop. */
const QUEUED_WATCHDOG_FACTOR = 6;

/** One run: its gate, its spent bundle, and the watchdog that sees it to an end. */
export class RunObject extends DurableObject<Env> implements RunApi {
  readonly #store = new RunStore(this.ctx.storage.kv);
  /** Dispatches, alarms and calls from the thread take turns, since each waits for the thread. */
  readonly #inTurn = pLimit(1);
  #live: Attempt | undefined;

  async dispatch({ bundle: jws, ...dispatch }: Dispatch): Promise<DispatchResult> {
    const { run_id, nonce, thread_id, actor } = dispatch;
    const bundle = await verifyBundle(jws, this.env.VERIFYING_KEYS);
    return this.#inTurn(async () => {
      const { run, spent } = this.#store.state;
      const unentered = run && !run.entered && this.#store.order;
      if (run?.nonce === nonce) {
        const again = () => (unentered ? this.#enter(unentered) : this.#lookUp(run_id));
        return { checks: checksUpTo(), outcome: await outcomeOf(again) };
      }
      // Whoever is told that the run exists must find it in its thread.
      if (unentered) await outcomeOf(() => this.#enter(unentered));

      const isSpent = spent.some((use) => use.jti === bundle?.jti && use.nonce !== nonce);
      const facts = { now: Date.now(), spent: isSpent || this.#store.state.run !== undefined };
      const verdict = inspect(bundle, dispatch, facts);
      if ("refusal" in verdict) {
        log("gate.refused", { run_id, code: verdict.refusal.code });
        return { checks: verdict.checks, outcome: { ok: false, error: verdict.refusal } };
      }
      const { iat, revision } = verdict.bundle;
      const order = { ...dispatch, decision: { iat, revision } };
      this.#store.spend(verdict.bundle, order, { owner: ownerOf(actor), thread_id });
      this.#watch(order.limits.watchdog_seconds);
      return { checks: verdict.checks, outcome: await outcomeOf(() => this.#enter(order)) };
    });
  }

  wake(): Promise<void> {
    return this.#inTurn(() => {
      if (this.#store.state.run?.order) this.#watch(0);
    });
  }

  stop(): Promise<void> {
    return this.#inTurn(() => {
      this.#live?.giveUp("fenced");
      if (this.#store.state.run?.order) this.#retire();
    });
  }

  override alarm(): Promise<void> {
    return this.#inTurn(async () => {
      const order = this.#store.order;
      if (!order) return this.#clear();
      this.#watch(order.limits.watchdog_seconds);
      if (this.#live) return;
      const continued = await outcomeOf(() => this.#continue(order));
      if (!continued.ok) log("run.held_up", { run_id: order.run_id, code: continued.error.code });
    });
  }

  /** Joins the thread's queue. A job only ever starts from an alarm, so that calls form no chain. */
  async #enter(order: Order): Promise<Run> {
    const attempt = order.input.type === "job" ? undefined : this.#countAttempt();
    const entered = await this.#ask((thread) => thread.enter(admissionOf(order), attempt));
    if (!entered.ok) {
      this.#retire();
      throw MandateError.from(entered.error);
    }
    this.#store.update({ entered: true });
    if (attempt) this.#follow(order, attempt, entered.value.claim);
    else this.#watch(0);
    return entered.value.run;
  }

  async #continue(order: Order): Promise<void> {
    const { run_id, limits } = order;
    const run = this.#store.state.run;
    if (run && run.attempts >= limits.attempts) {
      const error = pastLimit("attempts", limits.attempts, "The run kept dying", "crashed");
      await this.#ask((thread) => thread.fail(run_id, error.toJSON()));
      return this.#retire();
    }
    if (!run?.entered) return void (await this.#enter(order));
    const attempt = this.#countAttempt();
    this.#follow(order, attempt, await this.#ask((thread) => thread.claim({ run_id, attempt })));
  }

  /** Counted before any state is loaded, in case loading it is what kills the run. */
  #countAttempt(): number {
    const attempts = (this.#store.state.run?.attempts ?? 0) + 1;
    this.#store.update({ attempts });
    return attempts;
  }

  #follow(order: Order, number: number, claim: Claim): void {
    if (claim === "over") {
      this.#retire();
    } else if (claim === "waiting") {
      this.#store.update({ attempts: 0 });
      this.#watch(order.limits.watchdog_seconds * QUEUED_WATCHDOG_FACTOR);
    } else {
      log("run.started", { run_id: order.run_id, agent: order.plan.agent, attempt: number });
      this.#live = new Attempt(this.env, order, number, claim);
      this.ctx.waitUntil(this.#see(this.#live));
    }
  }

  /** An attempt that could not store its end leaves the run to the watchdog. */
  async #see(attempt: Attempt): Promise<void> {
    try {
      if ((await execute(attempt)) === "over") this.#retire();
    } catch (error) {
      logFault("attempt.failed", error, { ...attempt.fence });
    } finally {
      this.#live = undefined;
    }
  }

  async #lookUp(runId: string): Promise<Run> {
    const run = await this.#ask((thread) => thread.run(runId));
    if (!run) throw new MandateError("not_found", "The run's thread was deleted.");
    return run;
  }

  #ask<T>(call: (thread: ThreadApi) => Promise<T>): Promise<T> {
    const thread = this.#store.state.run?.thread;
    if (!thread) throw new Error("The run has no thread.");
    return withRetries("The thread", () => call(threadObject(this.env, thread)));
  }

  #retire(): void {
    this.#store.retire();
    this.#watch(this.#secondsToExpiry());
  }

  async #clear(): Promise<void> {
    const seconds = this.#secondsToExpiry();
    if (seconds > 0) this.#watch(seconds);
    else await this.ctx.storage.deleteAll();
  }

  #secondsToExpiry(): number {
    return Math.max(0, ...this.#store.state.spent.map(({ exp }) => exp - Date.now() / 1000));
  }

  #watch(seconds: number): void {
    this.ctx.waitUntil(this.ctx.storage.setAlarm(Date.now() + Math.ceil(seconds * 1000)));
  }
}

function admissionOf(order: Order): Admission {
  const { run_id, thread_id, nonce, input, strategy, limits, actor, plan } = order;
  return {
    run_id,
    thread_id,
    nonce,
    input,
    strategy,
    limits,
    actor: refOf(actor),
    agent: plan.agent,
  };
}
