import { WorkerEntrypoint } from "cloudflare:workers";
import { type Outcome, outcomeOf } from "../../../src/shared/errors.ts";
import type { AuthorityApi, Renewal, Report, ThreadRef } from "../../../src/shared/rpc.ts";
import { decideAgain, needsApproval, readRevision } from "../access/decide.ts";
import { refusalOf } from "../access/decision.ts";
import { batch } from "../db/batch.ts";
import type { Env } from "../env.ts";
import { callRuntime } from "../threads/runtime.ts";
import { signActorToken } from "./actor-tokens.ts";
import { dispatchRun } from "./dispatch.ts";
import { resumeTurn } from "./resume.ts";
import { changesOf } from "./run-index.ts";

type Argument<Method extends keyof AuthorityApi> = Parameters<AuthorityApi[Method]>[0];

/** The Runtime's door into the Service API. It has no HTTP route. */
export class Authority extends WorkerEntrypoint<Env> implements Omit<AuthorityApi, "callbackUrl"> {
  renew({ actor, mode, revision, plan }: Renewal): ReturnType<AuthorityApi["renew"]> {
    return outcomeOf(async () => {
      if (!plan) return (await readRevision(this.env)) === revision ? { revision } : "stale";
      const decision = await decideAgain(this.env, { actor, mode, plan });
      if (!decision.allowed) throw refusalOf(decision.denied);
      return { revision: decision.revision };
    });
  }

  async report(reports: Report[]): Promise<void> {
    const changes = reports.flatMap(changesOf);
    if (changes.length > 0) await batch(this.env.DB, changes);
  }

  startJob({ input, plan, ...scope }: Argument<"startJob">): Promise<Outcome<void>> {
    const { parent_thread_id } = input;
    return outcomeOf(async () => {
      await dispatchRun(
        this.env,
        { ...scope, agent: plan.agent, parent_thread_id, strategy: "enqueue" },
        { decide: () => decideAgain(this.env, { ...scope, plan }), input: () => input },
      );
    });
  }

  expire(thread: ThreadRef, questionIds: string[]): Promise<Outcome<void>> {
    return outcomeOf(async () => {
      const pause = await callRuntime(() => this.env.RUNTIME.pause(thread));
      const due = pause?.questions.filter(({ id }) => questionIds.includes(id)) ?? [];
      if (!pause || due.length === 0) return;
      const answers = Object.fromEntries(due.map(({ id }) => [id, { type: "expired" } as const]));
      await resumeTurn(this.env, pause, answers, { thread_id: thread.thread_id });
    });
  }

  needsApproval(query: Argument<"needsApproval">): Promise<boolean> {
    return needsApproval(this.env, query);
  }

  signActor(claims: Argument<"signActor">): Promise<string> {
    return signActorToken(this.env, claims);
  }
}
