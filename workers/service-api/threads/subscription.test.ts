import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { subscribe } from "./subscription.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** Events 1 to 3, one a page. A request for which `lostAfter` gives a delay loses its socket. */
function open(lostAfter: (request: number) => number | undefined) {
  let requests = 0;
  const fetch = async () => {
    const webSocket = Object.assign(new EventTarget(), {
      accept() {},
      close() {},
      send(text: string) {
        const seq = JSON.parse(text).after + 1;
        const data = JSON.stringify({ events: [{ seq }], ended: seq === 3 });
        const delay = lostAfter(++requests);
        const event =
          delay === undefined ? new MessageEvent("message", { data }) : new Event("close");
        setTimeout(() => webSocket.dispatchEvent(event), delay);
      },
    });
    return { webSocket };
  };
  const thread = { owner: "alice", thread_id: "t" };
  return subscribe({ fetch } as any, thread, { after: 0 }, new AbortController().signal);
}

async function read(lostAfter: Parameters<typeof open>[0]) {
  const [all] = await Promise.all([Array.fromAsync(open(lostAfter)), vi.runAllTimersAsync()]);
  return all.map(({ seq }) => seq);
}

test("a reader who takes nothing more is sent nothing more", async () => {
  const onRequest = vi.fn();
  const [first] = await Promise.all([open(onRequest).next(), vi.runAllTimersAsync()]);
  expect(first.value).toEqual({ seq: 1 });
  expect(onRequest).toHaveBeenCalledOnce();
});

test("a lost socket is opened again from the cursor", async () => {
  expect(await read((request) => (request % 2 === 0 ? 0 : undefined))).toEqual([1, 2, 3]);
});

test("a long wait outlasts any number of restarts", async () => {
  expect(await read((request) => (request < 20 ? 60_000 : undefined))).toEqual([1, 2, 3]);
});

test("a socket that stays silent is replaced, less and less often", async () => {
  const asked: number[] = [];
  const day = 86_400_000;
  expect(await read(() => (asked.push(Date.now()) < 7 ? day : undefined))).toEqual([1, 2, 3]);
  const waits = asked.slice(1, 7).map((at, n) => (at - asked[n]!) / 1000);
  expect(waits).toEqual([5, 10, 20, 40, 60, 60]);
});

test("a thread that keeps failing at once is reported", async () => {
  await expect(read(() => 0)).rejects.toMatchObject({ code: "unavailable" });
});
