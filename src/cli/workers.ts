import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, globSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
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

const BUILDS = join(PACKAGE, ".wrangler/builds");
const SOURCES = [
  "{workers,src/shared}/**/*.{ts,json,toml,sql}",
  "wrangler.toml",
  "tsconfig.json",
  "package-lock.json",
];

/**
 * The folder with `<worker name>/index.js` for each worker, bundled exactly as a deploy does.
 * That takes seconds, so a build is kept until its sources change.
 */
export async function builtWorkers(): Promise<string> {
  const version = sourceDigest();
  const folder = join(BUILDS, version);
  if (existsSync(folder)) return folder;
  const draft = `${folder}.${process.pid}`;
  await Promise.all(
    Object.entries(CONFIGS).map(([worker, config]) => bundle(config, join(draft, worker))),
  );
  // Another process may have built the same sources meanwhile.
  if (existsSync(folder)) remove(draft);
  else renameSync(draft, folder);
  for (const name of readdirSync(BUILDS)) {
    if (!name.startsWith(version)) remove(join(BUILDS, name));
  }
  return folder;
}

function sourceDigest(): string {
  const hash = createHash("sha256");
  const files = globSync(SOURCES, { cwd: PACKAGE, exclude: ["**/*.test.ts"] });
  for (const file of files.sort())
    hash.update(`${file}\0`).update(readFileSync(join(PACKAGE, file)));
  return hash.digest("hex").slice(0, 16);
}

/** `entry` stands in for the config's own `main`. */
export async function bundle(config: string, folder: string, ...entry: string[]): Promise<void> {
  const args = [WRANGLER, "deploy", ...entry, "--dry-run", "--config", config, "--outdir", folder];
  const options = { cwd: PACKAGE, env: { ...process.env, ...OFFLINE } };
  await promisify(execFile)(process.execPath, args, options);
}

function remove(folder: string): void {
  rmSync(folder, { recursive: true, force: true });
}
