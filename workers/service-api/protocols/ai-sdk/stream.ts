import { MandateError } from "../../../../src/shared/errors.ts";
import type { ThreadRef } from "../../../../src/shared/rpc.ts";
import type { Run } from "../../../../src/shared/runs.ts";
import type { Env } from "../../env.ts";
import { callRuntime } from "../../threads/runtime.ts";
import { subscribe } from "../../threads/subscription.ts";
import type { Frame } from "../streaming.ts";
import { ReplyChunks } from "./chunks.ts";
import { replyId } from "./ids.ts";
import type { Reply } from "./submit.ts";
import { retell, turnsOf } from "./transcript.ts";
import type { Chunk } from "./wire.ts";

const DELETED = "The chat was deleted while the reply was being written.";

/** The SDK takes a stream that just ends for a whole reply. */
export const EXPIRED: Frame = {
  data: { type: "error", errorText: "The token has expired. Resume the stream with a new one." },
};

/** A run's chunks. Without an `id` the client has nothing, so the turn is told from its start. */
export async function* chatFrames(
  env: Env,
  thread: ThreadRef,
  reply: Reply | { run: Run },
  signal: AbortSignal,
): AsyncGenerator<Frame> {
  try {
    for await (const data of chunksOf(env, thread, reply, signal)) yield { data };
  } catch (error) {
    if (!(error instanceof MandateError)) throw error;
    yield { data: { type: "error", errorText: error.message } };
  }
  yield { data: "[DONE]" };
}

async function* chunksOf(
  { RUNTIME }: Env,
  thread: ThreadRef,
  { run, id, earlier }: Partial<Reply> & { run: Run },
  signal: AbortSignal,
): AsyncGenerator<Chunk> {
  const chunks = new ReplyChunks(earlier);
  let begun = id !== undefined;
  if (begun) yield { type: "start", messageId: id };
  const from = { after: run.after_seq, run_id: run.id };
  for await (const event of subscribe(RUNTIME, thread, from, signal)) {
    if (!begun && event.type === "run.started") {
      begun = true;
      const snapshot = await callRuntime(() => RUNTIME.snapshot(thread, { at_seq: event.seq }));
      const turn = turnsOf(snapshot).at(-1);
      yield { type: "start", messageId: turn && replyId(turn.input.id) };
      yield* retell(chunks, turn?.reply ?? []);
    }
    if (begun || event.type === "run.ended") yield* chunks.of(event);
    if (event.type === "run.ended") return;
  }
  yield { type: "error", errorText: DELETED };
}
