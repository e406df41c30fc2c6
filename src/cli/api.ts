import { type ErrorBody, MandateError } from "../shared/errors.ts";

/** Calls a JSON route. An answer that is no success is thrown as the `MandateError` it describes. */
export type Api = <T>(method: string, path: string, body?: object) => Promise<T>;

export function connect(url: string, token: string): Api {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  return async <T>(method: string, path: string, body?: object): Promise<T> => {
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
    const answer = response.status === 204 ? undefined : await response.json();
    if (!response.ok) throw MandateError.from((answer as { error: ErrorBody }).error);
    return answer as T;
  };
}
