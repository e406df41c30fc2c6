import type { ThreadEvent } from "../../../../../src/shared/events.ts";
import type { ThreadRef } from "../../../../../src/shared/rpc.ts";
import type { Snapshot } from "../../../../../src/shared/runs.ts";
import type { Env } from "../../../env.ts";
import type { Caller } from "../../../identity/caller.ts";
import { confirm } from "../../../identity/confirm.ts";
import { isLive, recentRuns } from "../../../threads/recent-runs.ts";
import { callRuntime } from "../../../threads/runtime.ts";
import { subscribe } from "../../../threads/subscription.ts";
import type { Frame } from "../../streaming.ts";
import { aiChunk, valuesOf, wireMessage } from "../messages.ts";
import { RunEvents, StateRead, seqOf } from "./events.ts";
import { admits, type Filter } from "./filter.ts";

interface Listener {
  env: Env;
  caller: Caller;
  thread: ThreadRef;
}

/** Clients reconnect without a cursor and drop the ids that they know, so ids never change. */
export async function* threadFrames(
  listener: Listener,
  filter: Filter,
  signal: AbortSignal,
): AsyncGenerator<Frame> {
  const { env, caller, thread } = listener;
  const opened = Date.now();
  const runs = new Map<string | null, RunEvents>();
  for await (const stored of replay(listener, filter, signal)) {
    const { run_id, at: timestamp } = stored;
    // The stream outlives runs, and must not show later ones to a token that has been revoked.
    if (stored.type === "run.started" && timestamp >= opened) await confirm(env, caller);
    const run = runs.get(run_id) ?? new RunEvents();
    runs.set(run_id, run);
    if (stored.type === "run.ended") {
      runs.delete(run_id);
      // Clients would take the end of a run that was cancelled in the queue for the running one's.
      if (runs.values().some(({ started }) => started) && !run.started) continue;
    }

    let snapshot: Snapshot | null | undefined;
    for (const [slot, emission] of run.of(stored).entries()) {
      const { channel, method = channel, path, node } = emission;
      const seq = seqOf(stored.seq, slot);
      const namespace = path.map((callId) => `tools:${callId}`);
      if (seq <= (filter.since ?? 0) || !admits(filter, channel, namespace)) continue;
      let { data } = emission;
      if (data instanceof StateRead) {
        const query = { at_seq: stored.seq, call_id: path.at(-1) };
        snapshot ??= await callRuntime(() => env.RUNTIME.snapshot(thread, query));
        if (!snapshot) continue;
        data = channel === "values" ? stateOf(snapshot, data) : checkpointOf(snapshot, stored);
      }
      // From this shape the SDK learns which run an event is of, and so which run to stop.
      const event_id = run_id ? `synth:${run_id}:${seq}` : String(seq);
      const params = { namespace, timestamp, node, data };
      yield { event: method, data: { type: "event", event_id, seq, method, params } };
    }
  }
}

/** The live runs or else the last one, then all that follows. Earlier ends would stall clients. */
async function* replay(
  { env, thread }: Listener,
  { since }: Filter,
  signal: AbortSignal,
): AsyncGenerator<ThreadEvent> {
  const recent = since == null ? await recentRuns(env, thread) : [];
  const live = recent.filter(isLive);
  const shown =
    live.length > 0 ? live : recent.toSorted((a, b) => b.updated_at - a.updated_at).slice(0, 1);
  const hidden = new Set(recent.filter((run) => !shown.includes(run)).map(({ id }) => id));
  const after = shown.length > 0 ? Math.min(...shown.map((run) => run.after_seq)) : 0;
  for await (const event of subscribe(env.RUNTIME, thread, { after }, signal)) {
    if (!hidden.has(event.run_id ?? "")) yield event;
  }
}

function stateOf(snapshot: Snapshot, { voided }: StateRead): object {
  if (voided.length === 0) return valuesOf(snapshot);
  const messages = [...snapshot.messages.map(wireMessage), ...voided.map((id) => aiChunk(id, ""))];
  return { ...snapshot.state, messages };
}

/**
 * A client removes no message for a state whose step is behind its own. A reply is one checkpoint
 * however far it has got, so until its run ends it counts as a step behind: a replay then cannot
 * undo what a reloaded page has read. A regeneration goes back on purpose, and has no step.
 */
function checkpointOf(snapshot: Snapshot, { type, run_id }: ThreadEvent): object {
  const { checkpoint_id: id, parent_checkpoint_id, source, step } = snapshot;
  const checkpoint = { id, parent_id: parent_checkpoint_id ?? undefined, source };
  if (source === "input") return snapshot.run_id === run_id ? { ...checkpoint, step } : checkpoint;
  return { ...checkpoint, step: type === "run.ended" ? step : step - 1 };
}
