import { RequestFailure } from "./fetch.ts";

const BACKOFF_MS = [500, 1000, 2000];
const MAX_WAIT_MS = 30_000;

/** Repeats a request after a transient failure. An aborted `signal` throws its reason at once. */
export async function retrying<T>(
  request: () => Promise<T>,
  signal: AbortSignal,
  onRetry?: (failure: RequestFailure) => void,
): Promise<T> {
  for (let tries = 0; ; tries++) {
    signal.throwIfAborted();
    try {
      return await request();
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof RequestFailure && error.facts.transient)) throw error;
      const wait = waitMs(tries, error.facts.response?.headers.get("retry-after"), Date.now());
      if (wait === undefined) throw error;
      onRetry?.(error);
      await pause(wait, signal);
    }
  }
}

/** How long to wait after `retries` earlier retries, or undefined when it is time to give up. */
export function waitMs(
  retries: number,
  retryAfter: string | null | undefined,
  now: number,
): number | undefined {
  const backoff = BACKOFF_MS[retries];
  if (backoff === undefined) return undefined;
  const asked = retryAfter ? Number(retryAfter) * 1000 : Number.NaN;
  const wait = Number.isNaN(asked) ? Date.parse(retryAfter ?? "") - now : asked;
  if (Number.isNaN(wait)) return backoff * (0.5 + Math.random() / 2);
  // Parallel subagents are all told the same time, and should not all return at it.
  return Math.min(Math.max(wait, 0) * (1 + Math.random() / 4), MAX_WAIT_MS);
}

/** Ends early when `signal` is aborted. */
function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(end, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", end);
    function end(): void {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    }
  });
}
