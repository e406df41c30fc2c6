import type { CallToolResult, Client, Tool } from "@modelcontextprotocol/client";
import { MandateError } from "../../../src/shared/errors.ts";
import type { McpToolRecord } from "../../../src/shared/records/tool.ts";
import type { ToolSpec } from "../models/request.ts";
import { RequestFailure } from "../outbound/fetch.ts";
import { excerpt, redact } from "../outbound/redact.ts";
import { retrying } from "../outbound/retry.ts";
import type { Credentials } from "./credentials.ts";
import { failureText } from "./failures.ts";
import { exchange, failUnansweredRequests, type McpOptions, mcpFetch } from "./mcp-wire.ts";

export interface McpResult {
  status: "success" | "error";
  content: string;
}

export interface McpSession {
  /** The permitted tools, under the server's own names. */
  tools: (ToolSpec & { idempotent: boolean })[];
  /**
   * A failure is a result that tells the model why: only an abort throws.
   * `credentials` take the place of the session's for this call.
   */
  call(
    name: string,
    args: Record<string, unknown>,
    signal: AbortSignal,
    credentials?: Credentials,
  ): Promise<McpResult>;
  /** Never throws. */
  close(): Promise<void>;
}

/** Our own limit ends a request first, and names itself. */
const NO_TIMEOUT = 2 ** 31 - 1;
const GOODBYE_MS = 2000;

/** Connects to an MCP server and lists its tools, or throws a `MandateError` with the cause. */
export async function connectMcp(tool: McpToolRecord, options: McpOptions): Promise<McpSession> {
  const { limits, secret } = options;
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const client = new Client(
    { name: "mandate", version: "1" },
    { versionNegotiation: { mode: "auto" } },
  );
  const transport = new StreamableHTTPClientTransport(new URL(tool.url), {
    fetch: mcpFetch(options),
  });

  async function close(): Promise<void> {
    const goodbye = exchange(limits, AbortSignal.timeout(GOODBYE_MS), () =>
      transport.terminateSession(),
    );
    await goodbye.catch(() => undefined);
    await transport.close();
  }

  const listed = await exchange(limits, options.signal, async (signal) => {
    await client.connect(transport, { signal, timeout: NO_TIMEOUT });
    failUnansweredRequests(transport);
    return client.listTools(undefined, { signal, timeout: NO_TIMEOUT });
  }).catch(async (error: Error) => {
    await transport.close();
    options.signal.throwIfAborted();
    const message = `The MCP server "${tool.name}" ${excerpt(error.message, secret)}`;
    throw new MandateError("tool_error", message, { tool: tool.name });
  });

  const offered = new Map(
    listed.tools
      .filter(({ name }) => tool.only?.includes(name) ?? true)
      .filter(({ execution }) => execution?.taskSupport !== "required")
      .map((definition) => [definition.name, definition]),
  );
  return {
    tools: [...offered.values()].map((definition) => ({
      name: definition.name,
      description: redact(definition.description ?? definition.title ?? "", secret),
      parameters: definition.inputSchema,
      idempotent: isIdempotent(definition),
    })),
    async call(name, args, signal, credentials) {
      const definition = offered.get(name);
      const given = credentials ?? { secret };
      if (definition) return callTool(client, definition, args, { limits, signal }, given);
      return { status: "error", content: `The MCP server "${tool.name}" has no tool "${name}".` };
    },
    close,
  };
}

async function callTool(
  client: Client,
  tool: Tool,
  args: Record<string, unknown>,
  { limits, signal }: Pick<McpOptions, "limits" | "signal">,
  credentials: Partial<Credentials>,
): Promise<McpResult> {
  // A model reads the result, so one that strays from the server's own schema is still of use.
  const toolDefinition = { ...tool, outputSchema: undefined };
  const call = (signal: AbortSignal): Promise<CallToolResult> =>
    client.callTool(
      { name: tool.name, arguments: args },
      { signal, timeout: NO_TIMEOUT, toolDefinition },
    );
  let { headers, secret } = credentials;
  let tries = 0;
  async function send(): Promise<CallToolResult> {
    if (tries++ > 0 && credentials.renew) ({ headers, secret } = await credentials.renew());
    return exchange(limits, signal, call, headers);
  }
  try {
    const result = await (isIdempotent(tool) ? retrying(send, signal) : send());
    return {
      status: result.isError ? "error" : "success",
      content: redact(textOf(result), secret),
    };
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof RequestFailure)) throw error;
    return { status: "error", content: failureText(tool.name, error, isIdempotent(tool), secret) };
  }
}

function isIdempotent({ annotations }: Tool): boolean {
  return annotations?.readOnlyHint === true || annotations?.idempotentHint === true;
}

function textOf({ content, structuredContent }: CallToolResult): string {
  const parts = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource_link") return `${part.name}: ${part.uri}`;
    if (part.type !== "resource") return `(${part.mimeType}, which is not text)`;
    return "text" in part.resource
      ? part.resource.text
      : `(${part.resource.uri}, which is not text)`;
  });
  if (structuredContent !== undefined && !content.some(({ type }) => type === "text")) {
    parts.push(JSON.stringify(structuredContent));
  }
  return parts.join("\n") || "Done, with no content.";
}
