import { randomUUID } from "node:crypto";
import { describe, expect, it } from "vitest";
import { say } from "../support/runs.ts";

import { follow, mandate, newThread, stalled, textOf, useTeam } from "./team.ts";

useTeam();

describe("a stream", () => {
  it("goes on across restarts of its thread, with nothing lost or repeated", async () => {
    const words = ["one ", "two ", "three ", "four"];
    const gates = words.map(() => Promise.withResolvers<void>());
    async function* text() {
      for (const [index, word] of words.entries()) yield gates[index]!.promise.then(() => word);
    }
    mandate.provider.follow(() => ({ text: text() }));
    const thread = await newThread();
    const runId = await thread.start("Count.");
    const live = follow(thread, runId);
    for (const [index, gate] of gates.entries()) {
      await thread.crash("thread");
      gate.resolve();
      await expect.poll(live.text).toBe(words.slice(0, index + 1).join(""));
    }
    expect(await live.ended).toEqual(await follow(thread, runId).ended);
    expect(mandate.provider.prompts).toHaveLength(1);
  });

  it("lets its thread hibernate while nothing happens, and leaves no socket behind", async () => {
    const release = Promise.withResolvers<void>();
    mandate.provider.follow(() => ({ text: stalled("Before", release.promise, " and after.") }));
    const thread = await newThread();
    const live = follow(thread, await thread.start("Go."));
    await expect.poll(live.text).toBe("Before");
    const objectOf = async () =>
      (await thread.seen()).objects.find(({ kind }) => kind === "thread");
    const { id } = await objectOf();
    await mandate.miniflare.unsafeEvictDurableObject("mandate-runtime", "ThreadObject", {
      id,
      webSockets: "hibernate",
    });

    await expect.poll(() => thread.contents("thread")).toMatchObject([{ sockets: 1 }]);
    expect(await objectOf()).toMatchObject({ starts: 2 });
    release.resolve();
    expect(textOf(await live.ended)).toBe("Before and after.");
    await expect.poll(() => thread.contents("thread")).toMatchObject([{ sockets: 0 }]);
  });

  it("does not hold up its run for a reader who takes nothing, and keeps all for later", async () => {
    const pieces = Array.from({ length: 30 }, (_, index) => `${index}`.padEnd(100_000, "."));
    mandate.provider.follow(() => ({ text: pieces }));
    const thread = await newThread();
    const run_uid = randomUUID();
    const body = {
      assistant_id: "boss",
      input: say("Go."),
      run_uid,
      stream_mode: "messages-tuple",
    };
    const unread = await thread.user.request("POST", `/threads/${thread.id}/runs/stream`, body);
    await expect.poll(() => thread.status(run_uid)).toBe("success");
    const chunks = [...(await unread.text()).matchAll(/^data: (\[.*)$/gm)];
    expect(
      chunks.map(([, data]) => JSON.parse(data!)[0].content).join("") === pieces.join(""),
    ).toBe(true);
  });
});
