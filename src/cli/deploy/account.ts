import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { StateFile } from "../local/state.ts";
import type { Wrangler } from "../wrangler.ts";
import type { Configs } from "./configs.ts";

export type Part = keyof Configs;

const FILES: Record<Part, string> = {
  serviceApi: "service-api.json",
  runtime: "runtime.json",
  unbound: "service-api-unbound.json",
};

/** One deployment's part of a Cloudflare account, as wrangler reaches it. */
export class Account {
  readonly #wrangler: Wrangler;
  readonly #folder: string;

  constructor(wrangler: Wrangler, folder: string, configs: Configs) {
    this.#wrangler = wrangler;
    this.#folder = folder;
    for (const [part, config] of Object.entries(configs)) {
      new StateFile(folder, FILES[part as Part]).write(config);
    }
  }

  /** Null only when Cloudflare says that there is no such worker. */
  async secretNames(part: Part): Promise<string[] | null> {
    try {
      return namesIn(await this.#run(part, ["secret", "list", "--format", "json"]));
    } catch (error) {
      if (/Worker "[^"]+" not found/.test((error as Error).message)) return null;
      throw error;
    }
  }

  async hasDatabase(name: string): Promise<boolean> {
    return namesIn(await this.#run("serviceApi", ["d1", "list", "--json"])).includes(name);
  }

  async createDatabase(name: string): Promise<void> {
    await this.#run("serviceApi", ["d1", "create", name, "--update-config=false"]);
  }

  async migrate(): Promise<void> {
    await this.#run("serviceApi", ["d1", "migrations", "apply", "DB", "--remote", "--force"]);
  }

  async check(part: Part): Promise<void> {
    await this.#run(part, ["deploy", "--dry-run"]);
  }

  /**
   * Uploads a worker, and answers where it is served. Given secrets go up in the same request, and
   * wrangler keeps all others. It also creates a bound R2 bucket that is missing.
   */
  async upload(part: Part, secrets?: object): Promise<string[]> {
    // Beside keys.json, so that a deploy that is killed leaves the keys in no other place.
    const scratch = mkdtempSync(resolve(this.#folder, "upload-"));
    const [secretsFile, outputFile] = [join(scratch, "secrets.json"), join(scratch, "output")];
    try {
      writeFileSync(outputFile, "");
      if (secrets) writeFileSync(secretsFile, JSON.stringify(secrets), { mode: 0o600 });
      const args = secrets ? ["deploy", "--secrets-file", secretsFile] : ["deploy"];
      const printed = await this.#run(part, args, { WRANGLER_OUTPUT_FILE_PATH: outputFile });
      const entries = readFileSync(outputFile, "utf8").split("\n").filter(Boolean);
      const done = entries.map((line) => JSON.parse(line)).find(({ type }) => type === "deploy");
      if (!done?.version_id) throw new Error(`wrangler deployed nothing:\n${printed}`);
      return done.targets ?? [];
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  }

  #run(part: Part, args: string[], env?: Record<string, string>): Promise<string> {
    // By default wrangler keeps its cache in the nearest node_modules.
    const cache = { WRANGLER_CACHE_DIR: resolve(this.#folder, "cache") };
    const config = resolve(this.#folder, FILES[part]);
    return this.#wrangler([...args, "--config", config], { ...cache, ...env });
  }
}

/** Notices, such as one about a proxy, may come before the JSON. */
function namesIn(printed: string): string[] {
  const list: { name: string }[] = JSON.parse(printed.slice(printed.search(/^\[/m)));
  return list.map(({ name }) => name);
}
