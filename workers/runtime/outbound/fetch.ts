import { Buffer } from "node:buffer";
import { outboundProblem } from "../../../src/shared/outbound.ts";

interface FailureFacts {
  /** Another try may succeed. */
  transient?: boolean;
  /** The request never left. */
  unsent?: boolean;
  /** The answer, if its headers arrived. */
  response?: Response;
}

/** A request that failed. Its message continues a sentence about the peer, and may quote a secret. */
export class RequestFailure extends Error {
  readonly facts: FailureFacts;

  constructor(message: string, facts: FailureFacts = {}) {
    super(message);
    this.facts = facts;
  }
}

/** The Runtime's one way out. It checks the URL, and follows no redirect, since secrets would too. */
export async function guardedFetch(
  url: URL,
  init: RequestInit,
  allowLoopback: boolean,
): Promise<Response> {
  const problem = outboundProblem(url, allowLoopback);
  if (problem) throw new RequestFailure(`has a URL that is refused: ${problem}`, { unsent: true });
  const response = await fetch(url, { ...init, redirect: "manual" }).catch((error: unknown) => {
    init.signal?.throwIfAborted();
    throw new RequestFailure(`could not be reached: ${causeOf(error)}`, { transient: true });
  });
  if (response.status < 300 || response.status >= 400) return response;
  await response.body?.cancel();
  throw new RequestFailure(
    `answered with a redirect (HTTP ${response.status}), which is never followed`,
    { response },
  );
}

/** The failure that an answer outside 2xx stands for. */
export function statusFailure(response: Response, detail: string): RequestFailure {
  const { status } = response;
  return new RequestFailure(`answered HTTP ${status}${detail && `: ${detail}`}`, {
    transient: status === 408 || status === 429 || status >= 500,
    response,
  });
}

/** Yields a body as it arrives. Leaving the loop early closes the connection. */
export async function* chunksOf(response: Response): AsyncGenerator<Uint8Array> {
  // A model's answer has a chunk for each token, and a reader costs less than the stream's iterator.
  const reader = response.body?.getReader();
  if (!reader) return;
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } catch (error) {
    const message = `broke off its answer: ${causeOf(error)}`;
    throw new RequestFailure(message, { transient: true, response });
  } finally {
    await reader.cancel().catch(() => {});
  }
}

/** Reads a body, and stops once it has passed `maxBytes`. */
export async function readBody(
  response: Response,
  maxBytes: number,
): Promise<{ bytes: Uint8Array; whole: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunksOf(response)) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  return { bytes: Buffer.concat(chunks), whole: size <= maxBytes };
}

export function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause instanceof Error ? error.cause.message : error.message;
}
