import { createParser } from "eventsource-parser";
import type { ModelRecord } from "../../../src/shared/records/model.ts";
import { RequestFailure } from "../outbound/fetch.ts";
import { chatBody } from "./chat-body.ts";
import { type Chunk, chunkFolder } from "./chat-chunks.ts";
import type { Connection } from "./connection.ts";
import type { Draft } from "./draft.ts";
import { parseJson, reportedFailure } from "./failures.ts";
import type { ModelRequest } from "./request.ts";

const PATH = "/chat/completions";

/** Asks a chat-completions endpoint, and folds its answer into `draft`. */
export async function streamChat(
  model: ModelRecord,
  request: ModelRequest,
  connection: Connection,
  draft: Draft,
): Promise<void> {
  const body = chatBody(model, request);
  const answer = await connection.post(PATH, JSON.stringify(body)).catch((error: unknown) => {
    // Most providers report usage only when asked, and a few refuse the question.
    if (!(error instanceof RequestFailure && error.message.includes("stream_options"))) throw error;
    return connection.post(PATH, JSON.stringify({ ...body, stream_options: undefined }));
  });
  await readAnswer(answer, draft);
}

async function readAnswer(answer: AsyncIterable<Uint8Array>, draft: Draft): Promise<void> {
  const fold = chunkFolder(draft);
  let done = false;
  const events = createParser({
    onEvent({ event, data }) {
      if (event === "error") throw reportedFailure(parseJson(data) ?? data);
      done ||= data.startsWith("[DONE]");
      if (!done && data && event !== "ping") fold(chunkOf(data));
    },
  });
  const decoder = new TextDecoder();
  // A provider may ignore `stream`, and its media type is no guide: the first character tells.
  let isJson: boolean | undefined;
  let json = "";
  for await (const bytes of answer) {
    const text = decoder.decode(bytes, { stream: true });
    if (isJson === undefined && text.trim()) isJson = /^\s*[{[]/.test(text);
    if (isJson) json += text;
    else events.feed(text);
    if (done) return;
  }
  if (!isJson) return events.feed("\n\n");
  const completion = chunkOf(json);
  if (!completion.choices?.[0]?.message) throw reportedFailure(completion);
  fold(completion);
  draft.finish ??= "stop";
}

function chunkOf(json: string): Chunk {
  const parsed = parseJson(json);
  const chunk: unknown = Array.isArray(parsed) ? parsed[0] : parsed;
  if (typeof chunk === "object" && chunk !== null) return chunk;
  throw new RequestFailure("sent JSON that is cut off or malformed", { transient: true });
}
