import { styleText } from "node:util";
import spinner from "yocto-spinner";

type Format = Parameters<typeof styleText>[0];

/** Controls that drive a terminal, and marks that reorder what it shows. */
const UNSAFE = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a model, a tool, a user or a file, with nothing in it that a terminal would obey. */
export function inert(text: string): string {
  const escaped = (mark: string): string =>
    `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, escaped);
}

/** Inert text on one line, so that it cannot pass for a line of ours. */
export function inline(text: string): string {
  return inert(text.replace(/\s+/g, " "));
}

export const bold = (text: string): string => styleText("bold", text);
export const dim = (text: string): string => styleText("dim", text);
export const mark = (good: boolean): string => styleText(good ? "green" : "red", good ? "✓" : "✗");

/** Says something beside a command's result, which alone goes to standard output. */
export function note(text: string, format: Format = "dim"): void {
  console.error(styleText(format, inert(text), { stream: process.stderr }));
}

export interface OutputOptions {
  json?: boolean;
}

/** Prints a command's result for a program, or else for a person. */
export function report({ json }: OutputOptions, result: unknown, lines: () => string[]): void {
  // JSON leaves some controls as they are, and reads their escapes as the same text.
  const text = json ? inert(JSON.stringify(result, null, 2)) : lines().join("\n");
  if (text) console.log(text);
}

/** Shows a spinner on a terminal, and one line in a log. */
export async function withProgress<T>(doing: string, work: () => Promise<T>): Promise<T> {
  if (!process.stderr.isTTY) {
    note(doing);
    return work();
  }
  const progress = spinner({ text: doing }).start();
  try {
    const result = await work();
    progress.success();
    return result;
  } catch (error) {
    progress.error();
    throw error;
  }
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
