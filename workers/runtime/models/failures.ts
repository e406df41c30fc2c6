import { RequestFailure, readBody, statusFailure } from "../outbound/fetch.ts";

const MAX_ERROR_BYTES = 64 * 1024;

/** Providers share no code for a request that does not fit the model, so it is known by its words. */
const OVERFLOW = new RegExp(
  [
    "context[ _](length|window|size|limit)",
    "maximum (prompt|model) length",
    "(prompt|input) (is )?too long",
    "input token count.{0,40}exceeds",
    "exceeded model token limit",
    "reduce the length of the (messages|prompt)",
    "tokens exceed the configured limit",
  ].join("|"),
  "i",
);

export class Overflow extends RequestFailure {}

/** The failure that a provider's answer outside 2xx stands for. */
export async function refusalOf(response: Response): Promise<RequestFailure> {
  const body = new TextDecoder().decode((await readBody(response, MAX_ERROR_BYTES)).bytes);
  const failure = statusFailure(response, wordsOf(parseJson(body)) ?? body.trim());
  const overflows = response.status === 413 || (response.status !== 429 && OVERFLOW.test(body));
  return overflows ? new Overflow(failure.message) : failure;
}

/** The failure that an error sent under HTTP 200 stands for. */
export function reportedFailure(error: unknown): RequestFailure {
  const json = JSON.stringify(error);
  const message = `reported an error: ${wordsOf(error) ?? json}`;
  if (OVERFLOW.test(json)) return new Overflow(message);
  return new RequestFailure(message, { transient: true });
}

/** Gives undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Finds the message in `{error: {message}}`, `{error}`, `{errors: [...]}` or an array of them. */
function wordsOf(body: unknown): string | undefined {
  if (typeof body === "string") return body;
  if (Array.isArray(body)) return wordsOf(body[0]);
  if (typeof body !== "object" || body === null) return undefined;
  const { error, errors, message } = body as Record<string, unknown>;
  return wordsOf(error ?? errors ?? message);
}
