import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** Writes new files, and returns their paths. If one of them exists, none is written. */
export function createFiles(files: [path: string, text: string][], mode?: number): string[] {
  const paths = files.map(([path]) => path);
  const taken = paths.find((path) => existsSync(path));
  if (taken) throw new Error(`${taken} exists already, so nothing was written.`);
  for (const [path, text] of files) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: "wx", mode });
  }
  return paths;
}
