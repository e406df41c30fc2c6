import { z } from "zod";
import type { ErrorBody } from "../../../../src/shared/errors.ts";
import type { Origin, ThreadEvent } from "../../../../src/shared/events.ts";
import { cardOf, type Message, type ToolMessage } from "../../../../src/shared/messages.ts";
import { interruptOf } from "./interrupts.ts";
import { aiChunk, wireMessage } from "./messages.ts";

const SERVED = ["values", "messages-tuple", "updates", "custom"] as const;

/** Clients ask for these by habit. They would show prompts and configuration, so they stay empty. */
const SILENT = ["debug", "tasks", "checkpoints", "events", "tools", "lifecycle"] as const;

export const StreamModes = z.preprocess(
  (modes) => [modes].flat(),
  z.array(z.enum([...SERVED, ...SILENT], { error: `Use any of ${SERVED.join(", ")}` })),
);

/** What a client asked to see of a run. */
export interface View {
  modes: z.infer<typeof StreamModes>;
  subgraphs: boolean;
}

export const DEFAULT_VIEW: View = { modes: ["values"], subgraphs: false };

/** Stands for the thread's whole state just after the event, which is read only if it is sent. */
export const WHOLE_STATE = Symbol("whole state");

export interface RunFrame {
  /** Its place among all the frames that its event can give, so the same in every view. */
  slot: number;
  event: string;
  data: unknown;
}

/** `end` and `error` belong to every view. */
type Candidate = [mode: (typeof SERVED)[number] | "end" | "error", data: unknown];

/** One stored event as frames of LangGraph's runs API. */
export function framesOf(event: ThreadEvent, view: View): RunFrame[] {
  const path = "path" in event ? event.path : [];
  return candidatesOf(event).flatMap(([mode, data], slot) => {
    if (mode === "end" || mode === "error") return { slot, event: mode, data };
    if (!view.modes.includes(mode)) return [];
    const name = mode === "messages-tuple" ? "messages" : mode;
    if (path.length === 0) return { slot, event: name, data };
    if (view.subgraphs) return { slot, event: `${name}|${namespaceOf(path)}`, data };
    return mode === "custom" ? { slot, event: name, data } : [];
  });
}

export function namespaceOf(path: string[]): string {
  return path.map((callId) => `tools:${callId}`).join("|");
}

/** What the SDK raises for a run that failed. A run that paused or was cancelled did not. */
export function failureOf(run: { status: string; error?: ErrorBody }): object | undefined {
  if (run.status === "interrupted" || !run.error) return undefined;
  const { code, message, details } = run.error;
  return { error: code, message, details };
}

function candidatesOf(event: ThreadEvent): Candidate[] {
  switch (event.type) {
    case "run.started":
      return [["values", WHOLE_STATE]];
    case "run.ended":
      return endOf(event);
    case "delta":
      return [tuple(event, "model", aiChunk(event.message_id, event.text, event.reasoning))];
    case "reset": {
      const { message_id, agent, path } = event;
      return [
        tuple(event, "model", { type: "remove", id: message_id, content: "" }),
        ["custom", { type: "reset", message_id, agent, path }],
      ];
    }
    case "message":
      return wholeMessage(event, event.message, event.streamed);
    case "notice": {
      const { code, message, agent, path } = event;
      return [["custom", { type: "notice", code, message, agent, path }]];
    }
    case "job": {
      const { id, agent, status } = event.job;
      const cards = event.result ? cardsOf(event.result, { job_id: id }) : [];
      return [["custom", { type: "job", id, agent, status }], ...cards];
    }
    case "question":
    case "answer":
      return [];
  }
}

function wholeMessage({ agent, path }: Origin, message: Message, streamed = false): Candidate[] {
  if (message.role === "human") return [];
  const wire = wireMessage(message);
  if (message.role === "ai") {
    const rest = streamed ? { ...wire, ...aiChunk(message.id, "") } : wire;
    return [tuple({ agent, path }, "model", rest), ["updates", { model: { messages: [wire] } }]];
  }
  return [
    tuple({ agent, path }, "tools", wire),
    ["updates", { tools: { ...message.state, messages: [wire] } }],
    ...cardsOf(message, { tool_call_id: message.call_id, agent, path }),
  ];
}

/** The SDK reads nothing else from a `values` that holds interrupts, so they go in their own. */
function endOf(event: Extract<ThreadEvent, { type: "run.ended" }>): Candidate[] {
  const frames: Candidate[] = [["values", WHOLE_STATE]];
  if (event.questions.length > 0) {
    const paused = { __interrupt__: event.questions.map(interruptOf) };
    frames.push(["values", paused], ["updates", paused]);
  }
  const failure = failureOf(event);
  return [...frames, failure ? ["error", failure] : ["end", null]];
}

function tuple({ agent }: Origin, langgraph_node: string, message: object): Candidate {
  return ["messages-tuple", [message, { langgraph_node, agent }]];
}

function cardsOf({ artifacts = [] }: ToolMessage, source: object): Candidate[] {
  return artifacts.map((artifact) => [
    "custom",
    { type: "artifact", artifact: cardOf(artifact), ...source },
  ]);
}
