import type { Message } from "../../../src/shared/messages.ts";
import type { Conversation } from "../graph/conversation.ts";
import { Paused } from "../graph/paused.ts";
import type { Attempt } from "../run/attempt.ts";
import type { Result } from "../tools/tool.ts";

/** For each subagent with a memory, its latest call in an attempt. Says whether that one paused. */
const latestCalls = new WeakMap<Attempt, Map<string, Promise<boolean>>>();

/** Gives `work` the subagent's earlier conversations. Its calls take turns, so each hears the last. */
export function withMemory(
  { attempt, lineage }: Conversation,
  subagent: string,
  call_id: string,
  work: (memory: Message[]) => Promise<Result>,
): Promise<Result> {
  const key = [...lineage, subagent].join("/");
  const latest = latestCalls.get(attempt) ?? new Map<string, Promise<boolean>>();
  latestCalls.set(attempt, latest);

  async function takeTurn(before: Promise<boolean> | undefined): Promise<Result> {
    if (await before) throw new Paused();
    await attempt.journal.stored();
    const result = await work(await attempt.ask((thread) => thread.memory(key, call_id)));
    if (result.status === "success") attempt.journal.record({ type: "remember", key, call_id });
    return result;
  }

  const result = takeTurn(latest.get(key));
  latest.set(
    key,
    result.then(
      () => false,
      (error) => error instanceof Paused,
    ),
  );
  return result;
}
