import { execFile } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import type { WorkerSecrets } from "./keys.ts";

export type WorkerName = keyof WorkerSecrets;

const PACKAGE = resolve(import.meta.dirname, "../..");

export const CONFIGS: Record<WorkerName, string> = {
  serviceApi: join(PACKAGE, "wrangler.toml"),
  runtime: join(PACKAGE, "workers/runtime/wrangler.toml"),
};

const WRANGLER = join(
  dirname(createRequire(import.meta.url).resolve("wrangler/package.json")),
  "bin/wrangler.js",
);

/** Keeps wrangler off the network (its banner looks for updates) and out of the home folder. */
const OFFLINE = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_WRITE_LOGS: "false",
};

/** Bundles each worker exactly as a deploy does, into `<folder>/<worker name>/index.js`. */
export async function buildWorkers(folder: string): Promise<void> {
  const builds = Object.entries(CONFIGS).map(([worker, config]) => {
    const args = ["deploy", "--dry-run", "--config", config, "--outdir", resolve(folder, worker)];
    const options = { cwd: PACKAGE, env: { ...process.env, ...OFFLINE } };
    return promisify(execFile)(process.execPath, [WRANGLER, ...args], options);
  });
  await Promise.all(builds);
}
