import type { Limits } from "../../../src/shared/limits.ts";
import type { HttpToolRecord } from "../../../src/shared/records/tool.ts";
import {
  causeOf,
  guardedFetch,
  RequestFailure,
  readBody,
  statusFailure,
} from "../outbound/fetch.ts";
import { redact } from "../outbound/redact.ts";
import { retrying } from "../outbound/retry.ts";
import type { Credentials } from "./credentials.ts";
import { failureText, tooLarge, withinToolTime } from "./failures.ts";
import { targetOf } from "./http-target.ts";

export interface ToolRequestOptions extends Credentials {
  signal: AbortSignal;
  limits: Limits;
  allowLoopback: boolean;
}

export interface ToolResponse {
  status: "success" | "error";
  content: string;
  http_status?: number;
}

const BINARY_TYPE = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip))/i;

export function isIdempotent(tool: HttpToolRecord): boolean {
  return tool.idempotent ?? tool.method === "GET";
}

/** Calls an HTTP tool. A failure is a result that tells the model why: only an abort throws. */
export async function sendToolRequest(
  tool: HttpToolRecord,
  args: Record<string, unknown>,
  options: ToolRequestOptions,
): Promise<ToolResponse> {
  let { headers, secret } = options;
  let tries = 0;
  async function send(): Promise<ToolResponse> {
    const fresh = tries++ > 0 && (await options.renew?.());
    if (fresh) [headers, secret] = [{ ...headers, ...fresh.headers }, fresh.secret];
    return sendOnce(tool, args, { ...options, headers, secret });
  }
  try {
    return await (isIdempotent(tool) ? retrying(send, options.signal) : send());
  } catch (error) {
    options.signal.throwIfAborted();
    const failure =
      error instanceof RequestFailure
        ? error
        : new RequestFailure(`was not called: ${causeOf(error)}`, { unsent: true });
    const content = failureText(tool.name, failure, isIdempotent(tool), secret);
    const { response } = failure.facts;
    return { status: "error", content, ...(response && { http_status: response.status }) };
  }
}

async function sendOnce(
  tool: HttpToolRecord,
  args: Record<string, unknown>,
  { headers: given, secret, signal, limits, allowLoopback }: ToolRequestOptions,
): Promise<ToolResponse> {
  const { url, body } = targetOf(tool, args);
  const headers = new Headers(given);
  if (body) headers.set("content-type", "application/json");
  return withinToolTime(limits, signal, async (signal) => {
    const init = { method: tool.method, headers, body, signal };
    const response = await guardedFetch(url, init, allowLoopback);
    const { bytes, whole } = await readBody(response, limits.tool_response_bytes);
    const text = textOf(bytes, response.headers.get("content-type") ?? "");
    if (!response.ok) throw statusFailure(response, text.trim());
    if (!whole) throw tooLarge(limits, response);
    const content = redact(text, secret) || `HTTP ${response.status}, with no content.`;
    return { status: "success", content, http_status: response.status };
  });
}

function textOf(bytes: Uint8Array, type: string): string {
  if (BINARY_TYPE.test(type)) return `(${bytes.length} bytes of ${type}, which is not text)`;
  try {
    return new TextDecoder(/charset="?([\w-]+)/i.exec(type)?.[1]).decode(bytes);
  } catch {
    return new TextDecoder().decode(bytes);
  }
}
