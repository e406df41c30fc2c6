import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "vitest";

export type Files = Record<string, string | Buffer>;

export function writeFiles(folder: string, files: Files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

/** Makes new folders, with a space in their paths, that last until the test file ends. */
export function scratchFolders() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "mandate test ")));
  afterAll(() => rmSync(root, { recursive: true }));
  return (files: Files = {}) => {
    const folder = mkdtempSync(join(root, "project-"));
    writeFiles(folder, files);
    return folder;
  };
}

/** One folder that goes with its scope. Node's own `mkdtempDisposable` is not in Node 22. */
export function temporaryFolder() {
  const path = mkdtempSync(join(tmpdir(), "mandate-test-"));
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true }) };
}
