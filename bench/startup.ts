import { execFile } from "node:child_process";
import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { CONFIGS } from "../src/cli/workers.ts";
import type { Table } from "./report.ts";

const FIGURES = [/Bundle: ([\d.]+) KiB/, /gzip: ([\d.]+) KiB/, /Active: ([\d.]+) ms/];

const OFFLINE = { WRANGLER_SEND_METRICS: "false", WRANGLER_HIDE_BANNER: "true" };

/** Each worker's size and start-up time, as `wrangler check startup` reports them. */
export async function startup(): Promise<Table[]> {
  await using folder = await mkdtempDisposable(join(tmpdir(), "mandate-bench-"));
  const rows: Table["rows"] = [["", "KiB", "KiB gzipped", "Start-up ms"]];
  for (const [worker, config] of Object.entries(CONFIGS)) {
    const profile = join(folder.path, "profile");
    const args = ["check", "startup", `--args=--config=${config}`, "--outfile", profile];
    const env = { ...process.env, ...OFFLINE };
    const { stdout } = await promisify(execFile)("wrangler", args, { env });
    rows.push([worker, ...FIGURES.map((figure) => Number(stdout.match(figure)?.[1]))]);
  }
  return [{ title: "Start-up", rows }];
}
