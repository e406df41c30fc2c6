import { DurableObject } from "cloudflare:workers";
import { ownerOf } from "../../../src/shared/actor.ts";
import {
  type ErrorBody,
  isPassing,
  MandateError,
  type Outcome,
  outcomeOf,
} from "../../../src/shared/errors.ts";
import type { Page } from "../../../src/shared/events.ts";
import type { Artifact, Message, ToolMessage } from "../../../src/shared/messages.ts";
import { within } from "../../../src/shared/retry.ts";
import type { Pause, SnapshotQuery } from "../../../src/shared/rpc.ts";
import type { Job, Run, RunTrace, Snapshot } from "../../../src/shared/runs.ts";
import type { Env } from "../env.ts";
import type {
  Admission,
  Claim,
  CommitResult,
  Fence,
  IndexedArtifact,
  JobNews,
  JobStart,
  ThreadApi,
  Write,
} from "../protocol.ts";
import { admit, factsOf } from "./admit.ts";
import { listArtifacts, readArtifact } from "./artifact-index.ts";
import { claim } from "./claim.ts";
import { commit } from "./commit.ts";
import { Courier } from "./courier.ts";
import { Database } from "./database.ts";
import { endFromOutside, endPause, halt } from "./ending.ts";
import { eraseOutside } from "./erase.ts";
import { addJob, listJobs, resultOfJob, stopJob, updateJob } from "./jobs.ts";
import { recall } from "./memories.ts";
import { restorePage } from "./pages.ts";
import { nextExpiry, pauseOf, unanswered } from "./questions.ts";
import { nextSweep, sweep } from "./retention.ts";
import { findRun, holderOf, listRuns, queue, runOf, viewRun } from "./run-table.ts";
import { history, snapshot } from "./snapshots.ts";
import { Subscribers } from "./subscribers.ts";
import { trace } from "./trace.ts";
import { readMessages } from "./transcript.ts";

const CANCELLED: ErrorBody = { code: "cancelled", message: "The run was cancelled." };
const DELETED: ErrorBody = { code: "cancelled", message: "The thread was deleted." };

/** How long a client's read waits for the Service API to learn what that client is about to. */
const DELIVERY_WAIT_MS = 1000;

/** One thread's storage, and its only writer. Each change is one transaction. */
export class ThreadObject extends DurableObject<Env> implements ThreadApi {
  #db = Database.open(this.ctx.storage);
  #alarmAt: number | undefined;
  readonly #subscribers = new Subscribers(this.ctx, (page) => this.#prepare(page));
  readonly #courier = new Courier(
    this.env,
    () => this.#db,
    (news) => this.updateJob(news),
  );

  enter(admission: Admission, attempt?: number): Promise<Outcome<{ run: Run; claim: Claim }>> {
    const { run_id } = admission;
    return outcomeOf(() => {
      const { db, ...entered } = this.ctx.storage.transactionSync(() => {
        const db = Database.establish(this.ctx.storage, factsOf(admission));
        const run = admit(db, admission);
        const claimed = attempt ? claim(db, { run_id, attempt }) : "waiting";
        return { db, run: runOf(db, findRun(db, run_id) ?? run), claim: claimed };
      });
      this.#db = db;
      this.#announce();
      return entered;
    });
  }

  async claim(fence: Fence): Promise<Claim> {
    return this.#change((db) => claim(db, fence)) ?? "over";
  }

  async commit(fence: Fence, batch: number, writes: Write[]): Promise<CommitResult> {
    return this.#change((db) => commit(db, fence, batch, writes)) ?? "fenced";
  }

  async fail(runId: string, error: ErrorBody): Promise<void> {
    this.#change((db) => {
      const run = findRun(db, runId);
      if (run && !run.ended_at) endFromOutside(db, run, error);
    });
  }

  async cancel(runId: string): Promise<Run | null> {
    await this.fail(runId, CANCELLED);
    await this.#delivered();
    return this.run(runId);
  }

  async halt(reason: ErrorBody): Promise<void> {
    this.#change((db) => halt(db, reason));
    await this.#delivered();
  }

  async abandon(): Promise<void> {
    this.#change((db) => endPause(db, CANCELLED));
    await this.#delivered();
  }

  addJob(fence: Fence, start: JobStart, path: string[]): Promise<Outcome<Job>> {
    return outcomeOf(() => {
      const job = this.#change(
        (db) => holderOf(db, fence) && addJob(db, fence.run_id, start, path),
      );
      if (!job) throw MandateError.from(CANCELLED);
      return job;
    });
  }

  async updateJob(news: JobNews): Promise<void> {
    this.#change((db) => updateJob(db, news));
  }

  async cancelJob(id: string): Promise<Job | null> {
    this.#change((db) => stopJob(db, id, { code: "cancelled", message: "The job was cancelled." }));
    await this.#delivered();
    return (await this.jobs()).find((job) => job.id === id) ?? null;
  }

  async deleteThread(): Promise<void> {
    // A run may be admitted while this waits, so it ends only after a pass that began with none.
    while (this.#db) {
      this.#change((db) => halt(db, DELETED));
      await this.#courier.deliver();
      if (this.#db) await eraseOutside(this.env, this.#db);
      if (this.#db && queue(this.#db).length === 0) this.#db = undefined;
    }
    this.#alarmAt = undefined;
    this.#subscribers.dismiss();
    await this.ctx.blockConcurrencyWhile(() => this.ctx.storage.deleteAll());
  }

  async run(id: string): Promise<Run | null> {
    return this.#db ? viewRun(this.#db, id) : null;
  }

  async runs(page: { limit: number; offset: number }): Promise<Run[]> {
    return this.#db ? listRuns(this.#db, page) : [];
  }

  async pause(): Promise<Pause | null> {
    return this.#db ? pauseOf(this.#db) : null;
  }

  async snapshot(query: SnapshotQuery): Promise<Snapshot | null> {
    return this.#db ? snapshot(this.#db, this.env.ARTIFACTS, query) : null;
  }

  async history(page: { limit: number; before?: string }): Promise<Snapshot[]> {
    return this.#db ? history(this.#db, this.env.ARTIFACTS, page) : [];
  }

  async conversation(callId: string): Promise<Message[]> {
    return this.#db ? readMessages(this.#db, { conversations: [callId] }) : [];
  }

  async memory(key: string, callId: string): Promise<Message[]> {
    return this.#db ? recall(this.#db, key, callId) : [];
  }

  async artifacts(): Promise<IndexedArtifact[]> {
    return this.#db ? listArtifacts(this.#db) : [];
  }

  async artifact(id: string): Promise<(Artifact & { body: string }) | null> {
    return this.#db ? readArtifact(this.#db, this.env.ARTIFACTS, id) : null;
  }

  async runTrace(runId: string): Promise<RunTrace | null> {
    return this.#db ? trace(this.#db, this.env.ARTIFACTS, runId) : null;
  }

  async jobs(): Promise<Job[]> {
    return this.#db ? listJobs(this.#db) : [];
  }

  async jobResult(id: string): Promise<ToolMessage | undefined> {
    return this.#db && resultOfJob(this.#db, id);
  }

  override async fetch(): Promise<Response> {
    return this.#subscribers.accept();
  }

  override async webSocketMessage(socket: WebSocket, request: string): Promise<void> {
    await this.#subscribers.request(this.#db, socket, JSON.parse(request));
  }

  override async alarm(): Promise<void> {
    this.#alarmAt = undefined;
    this.#change((db) => sweep(db, Date.now()));
    await this.#expire();
    await this.#courier.deliver();
    this.#setAlarm();
  }

  #change<T>(change: (db: Database) => T): T | undefined {
    const db = this.#db;
    if (!db) return undefined;
    const result = this.ctx.storage.transactionSync(() => change(db));
    this.#announce();
    return result;
  }

  /** The alarm is set along with the change, so that a crash cannot strand the outbox. */
  #announce(): void {
    if (this.#db?.first("SELECT 1 FROM outbox LIMIT 1")) {
      this.#setAlarm();
      this.ctx.waitUntil(this.#courier.deliver().then(() => this.#setAlarm()));
    }
    this.ctx.waitUntil(this.#subscribers.notify(this.#db));
  }

  #setAlarm(): void {
    const db = this.#db;
    if (!db) return;
    const now = Date.now();
    const retry = now + db.facts.limits.watchdog_seconds * 1000;
    const expiry = nextExpiry(db) ?? Infinity;
    const stuck = db.first("SELECT 1 FROM outbox LIMIT 1") ? retry : Infinity;
    const at = Math.min(stuck, expiry > now ? expiry : retry, nextSweep(db) ?? Infinity);
    const keepsEarlier = at === retry && (this.#alarmAt ?? Infinity) < at;
    if (at === Infinity || at === this.#alarmAt || keepsEarlier) return;
    this.#alarmAt = at;
    this.ctx.waitUntil(this.ctx.storage.setAlarm(at));
  }

  /** A question that nobody answered in time continues its turn, if the actor still may. */
  async #expire(): Promise<void> {
    if (!this.#db) return;
    const due = unanswered(this.#db).filter((each) => (each.expires_at ?? Infinity) <= Date.now());
    if (due.length === 0) return;
    const { actor, thread_id } = this.#db.facts;
    const ids = due.map(({ id }) => id);
    const resumed = await this.env.AUTHORITY.expire({ owner: ownerOf(actor), thread_id }, ids);
    if (resumed.ok || isPassing(resumed.error) || resumed.error.code === "conflict") return;
    this.#change((db) => endPause(db, resumed.error));
  }

  async #prepare(page: Page): Promise<Page> {
    const reported = page.events.some(({ type }) => /^(run\.ended|question|job)$/.test(type));
    const [restored] = await Promise.all([
      restorePage(this.env.ARTIFACTS, page),
      reported && this.#delivered(),
    ]);
    return restored;
  }

  #delivered(): Promise<void> {
    return within(DELIVERY_WAIT_MS, this.#courier.deliver(), () => undefined);
  }
}
