import type { Message } from "../../../src/shared/messages.ts";
import type { Middleware } from "../../../src/shared/records/middleware.ts";
import type { ModelRequest } from "../models/request.ts";
import { DETECTORS, type PiiKind } from "./pii-detectors.ts";

type Scrubber = (text: string) => string;

/** A copy of `request` with personal data taken out of its prompt and its messages. */
export function scrub(request: ModelRequest, options: Middleware<"pii">): ModelRequest {
  const clean = scrubber(options);
  const messages = request.messages.map((message) => scrubMessage(message, clean));
  return { ...request, system: clean(request.system), messages };
}

export function scrubber({ detect, strategy }: Middleware<"pii">): Scrubber {
  const kinds = (Object.keys(DETECTORS) as PiiKind[]).filter((kind) => detect.includes(kind));
  return (text) =>
    kinds.reduce((rest, kind) => {
      const { pattern, confirm, mask } = DETECTORS[kind];
      return rest.replace(pattern, (match) => {
        if (!confirm(match)) return match;
        return strategy === "mask" ? mask(match) : `[REDACTED_${kind.toUpperCase()}]`;
      });
    }, text);
}

function scrubMessage(message: Message, clean: Scrubber): Message {
  const content = clean(message.content);
  if (message.role !== "ai") return { ...message, content };
  return {
    ...message,
    content,
    ...(message.reasoning && { reasoning: clean(message.reasoning) }),
    calls: message.calls.map((call) => ({ ...call, args: scrubFields(call.args, clean) })),
  };
}

function scrubFields(fields: object, clean: Scrubber): Record<string, unknown> {
  const entries = Object.entries(fields);
  return Object.fromEntries(entries.map(([key, value]) => [clean(key), scrubValue(value, clean)]));
}

function scrubValue(value: unknown, clean: Scrubber): unknown {
  if (Array.isArray(value)) return value.map((item) => scrubValue(item, clean));
  if (typeof value === "object" && value !== null) return scrubFields(value, clean);
  const text = clean(String(value));
  return text === String(value) ? value : text;
}
