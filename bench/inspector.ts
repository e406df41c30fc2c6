import { once } from "node:events";

/** Calls a method of the Chrome DevTools Protocol. */
export interface Inspector extends AsyncDisposable {
  call<Result>(method: string, params?: object): Promise<Result>;
}

/** Connects to the isolate of the worker with this name. */
export async function inspect(base: URL, worker: string): Promise<Inspector> {
  const socket = new WebSocket(new URL(worker, base), { headers: { origin: "http://localhost" } });
  const waiting = new Map<number, PromiseWithResolvers<never>>();
  socket.addEventListener("message", ({ data }) => {
    const { id, result, error } = JSON.parse(data);
    if (error) waiting.get(id)?.reject(new Error(error.message));
    else waiting.get(id)?.resolve(result);
  });
  socket.addEventListener("close", () => {
    for (const { reject } of waiting.values()) reject(new Error("The inspector has closed."));
  });
  await once(socket, "open");
  return {
    call(method, params) {
      const answer = Promise.withResolvers<never>();
      const id = waiting.size + 1;
      waiting.set(id, answer);
      socket.send(JSON.stringify({ id, method, params }));
      return answer.promise;
    },
    async [Symbol.asyncDispose]() {
      socket.close();
      await once(socket, "close");
    },
  };
}
