import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Client } from "@langchain/langgraph-sdk";
import { createTestHarness } from "wrangler";
import { createSecrets } from "../../src/cli/keys.ts";
import { builtWorkers, CONFIGS } from "../../src/cli/workers.ts";
import type { Limits } from "../../src/shared/limits.ts";
import { startProvider } from "./provider.ts";

export interface Options {
  limits?: Partial<Limits>;
  vars?: Record<string, string>;
}

/** Lets every token from `user()` use everything. */
export const EVERYONE = {
  kind: "role",
  name: "member",
  grants: [{ actions: ["use"], resources: ["*"] }],
  members: [{ role: "member" }],
};

/** Both real workers on workerd, with empty storage, beside a scripted provider. */
export async function startMandate({ limits = {}, vars = {} }: Options = {}) {
  const secrets = await createSecrets();
  const built = await builtWorkers();
  const harness = createTestHarness({
    workers: [
      {
        configPath: CONFIGS.serviceApi,
        prebuiltWorkerDir: join(built, "serviceApi"),
        secrets: secrets.serviceApi,
        vars: { ALLOW_LOOPBACK: "true", LIMITS: limits, ...vars },
      },
      {
        configPath: CONFIGS.runtime,
        prebuiltWorkerDir: join(built, "runtime"),
        secrets: secrets.runtime,
        vars: { ALLOW_LOOPBACK: "true" },
      },
    ],
  });
  const url = (await harness.listen()).url.origin;
  await harness.getWorker().applyD1Migrations("DB");
  const provider = await startProvider();
  const admin = callerOf(url, secrets.serviceApi.ADMIN_KEY);
  return {
    url,
    harness,
    secrets,
    provider,
    admin,
    apply: (...records: object[]) => admin.ok("POST", "/v1/apply", { records: records.flat() }),
    /** An agent and a model of its own, both called `name`. */
    agent: (name: string, fields: object = {}) => [
      { kind: "model", name, base_url: provider.url, model: name },
      { kind: "agent", name, description: `The ${name}.`, model: name, ...fields },
    ],
    /** A new member of tenant `acme`, unless `claims` says otherwise. */
    async user(claims: object = {}) {
      const defaults = { subject: randomUUID(), tenant: "acme", roles: ["member"] };
      const { token } = await admin.ok("POST", "/v1/tokens", { ...defaults, ...claims });
      return callerOf(url, token);
    },
    async close() {
      provider.close();
      await harness.close();
    },
  };
}
export type Mandate = Awaited<ReturnType<typeof startMandate>>;

export function callerOf(url: string, token: string) {
  const authorization = `Bearer ${token}`;
  const request = (method: string, path: string, body?: unknown, init: RequestInit = {}) =>
    fetch(url + path, {
      method,
      body: JSON.stringify(body),
      ...init,
      headers: { authorization, "content-type": "application/json", ...init.headers },
    });
  async function call(...args: Parameters<typeof request>): Promise<{ status: number; body: any }> {
    const response = await request(...args);
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.includes("json");
    return { status: response.status, body: isJson ? JSON.parse(text) : text };
  }
  return {
    token,
    request,
    call,
    /** The body of an answer that must be a success. */
    async ok(...args: Parameters<typeof request>) {
      const { status, body } = await call(...args);
      if (status >= 300)
        throw new Error(`${args[0]} ${args[1]}: ${status} ${JSON.stringify(body)}`);
      return body;
    },
    sdk: new Client({
      apiUrl: url,
      apiKey: null,
      defaultHeaders: { authorization },
      callerOptions: { maxRetries: 0 },
    }),
  };
}
export type Caller = ReturnType<typeof callerOf>;
