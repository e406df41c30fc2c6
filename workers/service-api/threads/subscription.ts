import type { Page, PageRequest, ThreadEvent } from "../../../src/shared/events.ts";
import { withRetries } from "../../../src/shared/retry.ts";
import { type RuntimeApi, subscriptionUrl, type ThreadRef } from "../../../src/shared/rpc.ts";

/** A socket that lasted this long did work, so its loss does not count towards giving up. */
const SETTLED_MS = 5000;

/**
 * A thread's events after `from.after`, until the requested run is over or `signal` aborts. A page
 * is asked for only when the last one has been read. A restart of the thread's object is not seen.
 */
export async function* subscribe(
  runtime: RuntimeApi,
  thread: ThreadRef,
  from: PageRequest,
  signal: AbortSignal,
): AsyncGenerator<ThreadEvent> {
  const request = { ...from };
  let socket: WebSocket | undefined;
  const hangUp = (): void => {
    socket?.close();
    socket = undefined;
  };
  const nextPage = async (): Promise<Page> => {
    const asked = Date.now();
    try {
      socket ??= await connect(runtime, thread);
      return await ask(socket, request, signal);
    } catch (error) {
      hangUp();
      if (Date.now() - asked > SETTLED_MS) return { events: [], ended: false };
      throw error;
    }
  };
  try {
    while (!signal.aborted) {
      const { events, ended } = await withRetries("The thread", nextPage);
      yield* events;
      if (ended) return;
      request.after = events.at(-1)?.seq ?? request.after;
    }
  } finally {
    hangUp();
  }
}

async function connect(runtime: RuntimeApi, thread: ThreadRef): Promise<WebSocket> {
  const url = subscriptionUrl(thread);
  const { webSocket, status } = await runtime.fetch(url, { headers: { Upgrade: "websocket" } });
  if (!webSocket) throw new Error(`the subscription was answered with ${status}`);
  webSocket.accept();
  return webSocket;
}

/** The next page, which is the last if the subscriber leaves meanwhile. */
async function ask(socket: WebSocket, request: PageRequest, signal: AbortSignal): Promise<Page> {
  if (signal.aborted) return { events: [], ended: true };
  const { promise, resolve, reject } = Promise.withResolvers<Page>();
  const listening = new AbortController();
  const options = { signal: listening.signal };
  const lost = (): void => reject(new Error("the subscription was closed"));
  socket.addEventListener("message", ({ data }) => resolve(JSON.parse(data as string)), options);
  socket.addEventListener("close", lost, options);
  socket.addEventListener("error", lost, options);
  signal.addEventListener("abort", () => resolve({ events: [], ended: true }), options);
  try {
    socket.send(JSON.stringify(request));
    return await promise;
  } finally {
    listening.abort();
  }
}
