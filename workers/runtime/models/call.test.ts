import { describe, expect, test } from "vitest";
import type { Handler } from "../../../test/support/loopback.ts";
import {
  ask,
  endless,
  events,
  frame,
  openStream,
  SECRET,
  status,
} from "../../../test/support/model-call.ts";

const text = (content: string) => ({ choices: [{ delta: { content } }] });
const STOP = { choices: [{ finish_reason: "stop" }] };
const OK = events(text("Whole"), STOP);
const hang: Handler = (_request, response) => openStream(response).write(frame(text("Half")));
const cutAfter =
  (event: object): Handler =>
  (_request, response) =>
    openStream(response).write(frame(event), () => response.destroy());

describe.concurrent("a call is tried again", () => {
  test.for<[string, Handler, string]>([
    ["408", status(408), "HTTP 408"],
    ["429", status(429, { error: { message: "Slow down" } }), "HTTP 429: Slow down"],
    ["503", status(503, [{ error: { message: "Busy" } }]), "HTTP 503: Busy"],
    ["a reset", (_request, response) => response.destroy(), "could not be reached"],
    ["a cut stream", cutAfter(text("Half")), "broke off"],
    ["no finish reason", events(text("Half"), "[DONE]"), "no finish reason"],
    ["half an event", events(text("Half"), '{"choi'), "malformed"],
    ["an error event", events(text("Half"), { error: { message: "Lost" } }), "error: Lost"],
    ["an error as JSON", () => ({ errors: [{ message: "Lost" }] }), "error: Lost"],
    ["a failed finish", events({ choices: [{ finish_reason: "error" }] }), 'reason "error"'],
    ["silence in the stream", hang, "model_silence_seconds"],
    ["silence before it", () => new Promise(() => {}), "model_silence_seconds"],
  ])("after %s", async ([, failure, cause], { expect }) => {
    const limits = cause === "model_silence_seconds" ? { model_silence_seconds: 2 } : {};
    const { reply, seen, retries } = await ask([failure, OK], { limits });
    expect(retries).toEqual([expect.stringContaining(cause)]);
    expect([reply.content, seen.text]).toEqual(["Whole", "Whole"]);
  });
});

test("a stream cut after its finish reason is not paid for twice", async () => {
  const last = { choices: [{ delta: { content: "Whole" }, finish_reason: "stop" }] };
  const { reply, requests } = await ask(cutAfter(last));
  expect(reply.content).toBe("Whole");
  expect(requests).toHaveLength(1);
});

test("a lasting failure names the model and the cause, and never the secret", async () => {
  const { error, retries, requests } = await ask(status(500, { error: `Bad key ${SECRET}` }));
  expect(error).toMatchObject({
    code: "model_error",
    message: 'Model "main" answered HTTP 500: Bad key [secret]',
  });
  expect(retries).toEqual(Array(3).fill(error.message));
  expect(requests).toHaveLength(4);
});

test.each<[Handler, string]>([
  [status(401, { error: { message: "Who?" } }), "HTTP 401: Who?"],
  [status(307, {}, { location: "/elsewhere" }), "redirect"],
  [status(200, "<html>", { "content-type": "text/html" }), "check its base_url"],
])("a refusal is final: %#", async (answer, cause) => {
  const { error, requests } = await ask(answer);
  expect(error).toMatchObject({ code: "model_error", message: expect.stringContaining(cause) });
  expect(requests).toHaveLength(1);
});

test.each([
  [{ allowLoopback: false }, "URL that is refused"],
  [{ secret: "line one\nline two" }, "not one line"],
])("nothing is sent with %j", async (setup, cause) => {
  const { error, requests } = await ask(OK, setup);
  expect(error).toMatchObject({ code: "model_error", message: expect.stringContaining(cause) });
  expect(requests).toEqual([]);
});

test.each([
  status(400, { error: { message: "Too much", code: "context_length_exceeded" } }),
  status(400, { error: { message: "prompt is too long: 210000 tokens > 200000 maximum" } }),
  status(400, [{ error: { message: "The input token count (9) exceeds the maximum" } }]),
  status(500, { error: { message: "the request exceeds the available context size" } }),
  status(413),
  events({ error: { message: "This endpoint's maximum context length is 8192 tokens" } }),
])("an overflow is recognised, and not tried again: %#", async (answer) => {
  const { error, requests } = await ask(answer);
  expect(error.code).toBe("context_overflow");
  expect(requests).toHaveLength(1);
});

test.each([
  ["text", endless(frame(text("word ")))],
  [
    "arguments",
    endless(frame({ choices: [{ delta: { tool_calls: [{ function: { arguments: "1" } }] } }] })),
  ],
  ["comments", endless(": wait\n")],
  ["empty events", endless(frame({ choices: [] }))],
  ["one line", endless("x", "data: ")],
  ["JSON", endless("x", '{"a":"')],
])("endless %s meets the size limit", async (_name, answer) => {
  const { error, requests } = await ask(answer, { limits: { model_response_bytes: 1000 } });
  expect(error.details).toEqual({ limit: "model_response_bytes", value: 1000 });
  await expect.poll(() => requests.map(({ dropped }) => dropped)).toEqual([true]);
});

test("the size limit counts the text, not the framing around it", async () => {
  const chunks = Array(1000).fill({ ...text("a"), padding: "x".repeat(1000) });
  const { reply } = await ask(events(...chunks, STOP), { limits: { model_response_bytes: 1000 } });
  expect(reply.content).toHaveLength(1000);
});

test("an abort closes the request and throws its reason", async () => {
  const stop = new AbortController();
  const onDelta = () => stop.abort("cancelled");
  const { error, requests, retries } = await ask(hang, { signal: stop.signal, onDelta });
  expect([error, retries]).toEqual(["cancelled", []]);
  await expect.poll(() => requests[0]!.dropped).toBe(true);
});

test("an abort ends the wait for another try", async () => {
  const stop = new AbortController();
  const { error, requests } = await ask(status(429, {}, { "retry-after": "3600" }), {
    signal: stop.signal,
    onRetry: () => void setImmediate(() => stop.abort("cancelled")),
  });
  expect(error).toBe("cancelled");
  expect(requests).toHaveLength(1);
}, 20_000);
