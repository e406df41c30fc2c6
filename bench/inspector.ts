import { fetch } from "miniflare";

/** Calls a method of the Chrome DevTools Protocol. */
export interface Inspector extends AsyncDisposable {
  call<Result>(method: string, params?: object): Promise<Result>;
}

/** Connects to the isolate of the worker with this name. It takes one connection at a time. */
export async function inspect(base: URL, worker: string): Promise<Inspector> {
  const headers = { upgrade: "websocket", origin: "http://localhost" };
  const { webSocket: socket } = await fetch(`http://${base.host}/${worker}`, { headers });
  if (!socket) throw new Error("The inspector refused the connection.");
  const waiting = new Map<number, PromiseWithResolvers<never>>();
  socket.addEventListener("message", ({ data }) => {
    const { id, result, error } = JSON.parse(String(data));
    if (error) waiting.get(id)?.reject(new Error(error.message));
    else waiting.get(id)?.resolve(result);
  });
  const closed = Promise.withResolvers<void>();
  socket.addEventListener("close", () => {
    closed.resolve();
    for (const { reject } of waiting.values()) reject(new Error("The inspector has closed."));
  });
  socket.accept();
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
      await closed.promise;
    },
  };
}
