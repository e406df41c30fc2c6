import { z } from "zod";
import { MandateError } from "../../../../src/shared/errors.ts";
import { usableAgents } from "../../access/decide.ts";
import type { Env } from "../../env.ts";
import { publicRoute, type Route, route } from "../../http/route.ts";
import type { Caller } from "../../identity/caller.ts";

const Search = z.object({
  graph_id: z.string().nullish(),
  name: z.string().nullish(),
  limit: z.int().min(1).max(1000).default(10),
  offset: z.int().min(0).default(0),
});

/** An agent as LangGraph lists it. Its prompt and its links need `view`, so they are not here. */
interface Assistant {
  assistant_id: string;
  graph_id: string;
  name: string;
  description: string | null;
  version: number;
  config: object;
  context: object;
  metadata: object;
}

export const assistantRoutes: Route[] = [
  publicRoute("GET /info", { summary: "Say which of LangGraph's features are served" }, () => ({
    flags: { assistants: true, crons: false, langsmith: false },
  })),
  route(
    "POST /assistants/search",
    { summary: "List the agents that the caller may run", body: Search },
    async ({ c, env, caller, body: { graph_id, name, limit, offset } }) => {
      const matches = (await assistantsOf(env, caller))
        .filter((assistant) => !graph_id || assistant.graph_id === graph_id)
        .filter((assistant) => assistant.name.toLowerCase().includes(name?.toLowerCase() ?? ""));
      const next = offset + limit;
      if (next < matches.length) c.header("X-Pagination-Next", String(next));
      return matches.slice(offset, next);
    },
  ),
  route(
    "GET /assistants/{name}",
    { summary: "Read an agent that the caller may run" },
    async ({ env, caller, params: { name } }) => {
      const assistant = (await assistantsOf(env, caller)).find((one) => one.name === name);
      if (!assistant) throw new MandateError("not_found", `You can run no agent "${name}".`);
      return assistant;
    },
  ),
];

async function assistantsOf(env: Env, { actor }: Caller): Promise<Assistant[]> {
  return (await usableAgents(env, actor)).map(({ definition: { name, description }, version }) => ({
    assistant_id: name,
    graph_id: name,
    name,
    description: description ?? null,
    version,
    config: {},
    context: {},
    metadata: {},
  }));
}
