import { ownerOf } from "../../../src/shared/actor.ts";
import { isPassing, MandateError } from "../../../src/shared/errors.ts";
import { logFault } from "../../../src/shared/log.ts";
import { withRetries } from "../../../src/shared/retry.ts";
import { type Env, threadObject } from "../env.ts";
import type { JobNews } from "../protocol.ts";
import type { Packed } from "../storage/large-values.ts";
import type { Database } from "./database.ts";
import { failedResult } from "./jobs.ts";
import type { Letter } from "./outbox.ts";

type Lane = Letter["lane"];

const REPORTS_AT_ONCE = 20;

/** Empties the outbox. What it cannot deliver stays there for the thread's alarm. */
export class Courier {
  readonly #env: Env;
  readonly #thread: () => Database | undefined;
  readonly #onJobRefused: (news: JobNews) => void;
  readonly #rounds = new Map<Lane, Promise<boolean>>();

  constructor(env: Env, thread: () => Database | undefined, onJobRefused: (news: JobNews) => void) {
    this.#env = env;
    this.#thread = thread;
    this.#onJobRefused = onJobRefused;
  }

  /** Settles when every lane is empty or stuck, and says whether all were emptied. Never rejects. */
  async deliver(): Promise<boolean> {
    const waiting = this.#thread()?.all<{ lane: Lane }>("SELECT DISTINCT lane FROM outbox") ?? [];
    for (const { lane } of waiting) {
      if (!this.#rounds.has(lane)) this.#rounds.set(lane, this.#empty(lane));
    }
    return (await Promise.all(this.#rounds.values())).every(Boolean);
  }

  async #empty(lane: Lane): Promise<boolean> {
    try {
      for (let db = this.#thread(); db; db = this.#thread()) {
        const rows = db.all<{ n: number; body: Packed<Letter> }>(
          "SELECT n, body FROM outbox WHERE lane = ? ORDER BY n LIMIT ?",
          lane,
          lane === "reports" ? REPORTS_AT_ONCE : 1,
        );
        const last = rows.at(-1);
        if (!last) break;
        const owner = ownerOf(db.facts.actor);
        const letters = rows.map(({ body }) => db.unpack(body));
        await withRetries(lane, () => this.#send(owner, letters));
        this.#thread()?.purge("outbox WHERE lane = ? AND n <= ?", lane, last.n);
      }
      return true;
    } catch (error) {
      logFault("outbox.stuck", error, { lane });
      return false;
    } finally {
      this.#rounds.delete(lane);
    }
  }

  async #send(owner: string, letters: Letter[]): Promise<void> {
    const env = this.#env;
    const [letter] = letters;
    if (!letter || letter.lane === "reports") {
      return env.AUTHORITY.report(letters.flatMap((one) => ("report" in one ? [one.report] : [])));
    }
    if (letter.lane === "runs") return env.RUNS.getByName(letter.run_id)[letter.type]();
    if (letter.lane === "parent") {
      return threadObject(env, { owner, thread_id: letter.thread_id }).updateJob(letter.news);
    }
    if (letter.type === "halt") {
      return threadObject(env, { owner, thread_id: letter.thread_id }).halt(letter.reason);
    }
    const started = await env.AUTHORITY.startJob(letter.start);
    if (started.ok) return;
    if (isPassing(started.error)) throw MandateError.from(started.error);
    const id = letter.start.run_id;
    this.#onJobRefused({ id, status: "failed", result: failedResult(id, started.error) });
  }
}
