import { readFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import {
  convertV4MiniflareOptions,
  Miniflare,
  MiniflareCoreError,
  type V4WorkerOptions,
} from "miniflare";
import { unstable_getMiniflareWorkerOptions, unstable_readConfig } from "wrangler";
import { createSecrets, type WorkerSecrets } from "../keys.ts";
import { builtWorkers, CONFIGS, type WorkerName } from "../workers.ts";
import { printLog } from "./logs.ts";
import { migrate } from "./migrate.ts";
import { StateFile } from "./state.ts";

export interface StackOptions {
  /** The folder for keys and stored data. A stack started on it again continues where this ends. */
  state: string;
  /** 0 takes any free port. */
  port: number;
  /** Prints only the warnings and faults among the log lines of the workers. */
  quiet?: boolean;
}

export interface Stack {
  url: string;
  adminKey: string;
  close(): Promise<void>;
}

/**
 * Both workers in one workerd process on 127.0.0.1, migrated and ready. Miniflare runs the bundles
 * directly, which leaves the proxy, watcher and inspector of `wrangler dev` out of every request.
 * It also stops workerd when this process exits or gets SIGINT, SIGTERM or SIGHUP.
 */
export async function startStack({ state, port, quiet = false }: StackOptions): Promise<Stack> {
  const secrets = await secretsIn(state);
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      host: "127.0.0.1",
      port,
      // The first one gets the port.
      workers: [await optionsOf("serviceApi", secrets), await optionsOf("runtime", secrets)],
      // The layout of `wrangler --persist-to <state>`.
      resourcePersistencePath: resolve(state, "v3"),
      cf: false,
      logRequests: false,
      telemetry: { enabled: false },
      handleStructuredLogs: (line) => printLog(line, quiet),
    }),
  );
  try {
    const { origin } = await miniflare.ready;
    const migrations = join(dirname(CONFIGS.serviceApi), "migrations");
    await migrate(await miniflare.getD1Database("DB"), migrations);
    return {
      url: origin,
      adminKey: secrets.serviceApi.ADMIN_KEY,
      close: () => miniflare.dispose(),
    };
  } catch (error) {
    // After a failed start, this cleans up and then throws the same error again.
    await miniflare.dispose().catch(() => {});
    if (error instanceof MiniflareCoreError && error.code === "ERR_ADDRESS_IN_USE") {
      throw new Error(`Port ${port} is taken. Choose another with --port.`);
    }
    throw error;
  }
}

async function secretsIn(state: string): Promise<WorkerSecrets> {
  const file = new StateFile<WorkerSecrets>(state, "keys.json");
  const stored = file.read();
  if (stored) return stored;
  const created = await createSecrets();
  file.write(created);
  return created;
}

async function optionsOf(worker: WorkerName, secrets: WorkerSecrets): Promise<V4WorkerOptions> {
  const config = unstable_readConfig({ config: CONFIGS[worker] });
  const { modulesRules: _, ...options } = unstable_getMiniflareWorkerOptions(config).workerOptions;
  return {
    ...options,
    name: config.name,
    modules: true,
    script: await readFile(join(await builtWorkers(), worker, "index.js"), "utf8"),
    bindings: { ...(options.bindings as object), ...secrets[worker], ALLOW_LOOPBACK: "true" },
  };
}
