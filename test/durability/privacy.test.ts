import { describe, expect, it } from "vitest";
import { task } from "../support/provider.ts";
import { type Frame, say } from "../support/runs.ts";

import { bossCalls, mandate, newThread, PRIVATE, stalled, textOf, useTeam } from "./team.ts";

useTeam();

describe("the Runtime", () => {
  it("logs runs by their ids, and nothing that was said", async () => {
    bossCalls(
      [task("writer", PRIVATE), ["quick", { PRIVATE }]],
      () => (_request, response) => response.writeHead(400).end(PRIVATE),
    );
    const { runId } = await (await newThread()).send(PRIVATE);
    const ofRun = () =>
      mandate.logs.filter((line) => line.includes(runId)).map((line) => JSON.parse(line));
    await expect.poll(ofRun).toMatchObject([
      { event: "run.started", run_id: runId, agent: "boss", attempt: 1 },
      { event: "run.ended", run_id: runId, status: "success" },
    ]);
    expect(mandate.logs.filter((line) => line.includes(PRIVATE))).toEqual([]);
  });

  it("gives each of 200 actors, all running at once, only their own text", async () => {
    const everyone = Promise.withResolvers<void>();
    mandate.provider.follow(({ model, user, results }) => {
      if (model === "boss") return results[0] ?? { calls: [task("writer", user)] };
      if (mandate.provider.promptsOf("writer").length === 200) everyone.resolve();
      return { text: stalled(`Dear ${user}`, everyone.promise, `, bye ${user}.`) };
    });
    const names = Array.from({ length: 200 }, (_, index) => `user-${index}`);
    const texts = names.map(async (subject) => {
      const user = await mandate.user({ subject });
      const options = {
        input: say(subject),
        streamMode: "messages-tuple",
        ifNotExists: "create",
      } as const;
      return textOf(
        (await Array.fromAsync(user.sdk.runs.stream("same-id", "boss", options))) as Frame[],
      );
    });
    const said = (name: string) => `Dear ${name}, bye ${name}.`;
    expect(await Promise.all(texts)).toEqual(names.map((name) => said(name).repeat(2)));
  }, 180_000);
});
