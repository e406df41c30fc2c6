import { createParser } from "eventsource-parser";
import { RequestFailure } from "../outbound/fetch.ts";
import { parseJson, reportedFailure } from "./failures.ts";

export interface AnswerReader {
  /** Takes one event of a stream, and says whether it was the last. */
  onEvent(event: object): boolean;
  /** Takes the whole answer of a provider that ignores `stream`. */
  onDocument(document: object): void;
}

export interface AnswerParser {
  /** Says whether these bytes held the last event. */
  feed(bytes: Uint8Array): boolean;
  end(): void;
}

/** Parses server-sent events or one JSON document. Media types mislead: the first character tells. */
export function answerParser(reader: AnswerReader): AnswerParser {
  let done = false;
  const events = createParser({
    onEvent({ event, data }) {
      if (done || !data || event === "ping") return;
      if (event === "error") throw reportedFailure(parseJson(data) ?? data);
      done = data.startsWith("[DONE]") || reader.onEvent(objectOf(data));
    },
  });
  const decoder = new TextDecoder();
  let isJson: boolean | undefined;
  let json = "";
  return {
    feed(bytes) {
      const text = decoder.decode(bytes, { stream: true });
      if (isJson === undefined && text.trim()) isJson = /^\s*[{[]/.test(text);
      if (isJson) json += text;
      else events.feed(text);
      return done;
    },
    end() {
      if (isJson) reader.onDocument(objectOf(json));
      else events.feed("\n\n");
    },
  };
}

function objectOf(json: string): object {
  const parsed = parseJson(json);
  const value: unknown = Array.isArray(parsed) ? parsed[0] : parsed;
  if (typeof value === "object" && value !== null) return value;
  throw new RequestFailure("sent JSON that is cut off or malformed", { transient: true });
}

// Events are too many to validate one by one, so each field is checked where it is read.

export type Nullable<T> = { [K in keyof T]?: T[K] | null };

/** Content is a string or an array of parts. */
export function textOf(content: unknown): string {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) return "";
  return content.map((part) => textOf(part?.text ?? part?.refusal)).join("");
}

export function listOf<T>(list: T[] | null | undefined): T[] {
  return Array.isArray(list) ? list.filter(Boolean) : [];
}

export function countOf(value: unknown): number {
  return Number.isSafeInteger(value) ? Math.max(Number(value), 0) : 0;
}
