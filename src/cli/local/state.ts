import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";

/** A JSON file in the state folder, readable by its owner only. */
export class StateFile<T> {
  readonly path: string;

  constructor(state: string, name: string) {
    this.path = resolve(state, name);
  }

  read(): T | undefined {
    if (!existsSync(this.path)) return undefined;
    try {
      return JSON.parse(readFileSync(this.path, "utf8"));
    } catch (cause) {
      // The parser's own message quotes the text, which may be a key.
      throw new Error(`Cannot read ${this.path} as JSON. Restore it, or delete it.`, { cause });
    }
  }

  /** A reader sees all of the new value or none of it. */
  write(value: T): void {
    const draft = `${this.path}.${process.pid}`;
    mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
    writeFileSync(draft, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
    renameSync(draft, this.path);
  }

  remove(): void {
    rmSync(this.path, { force: true });
  }
}
