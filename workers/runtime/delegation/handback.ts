import { MandateError } from "../../../src/shared/errors.ts";
import { schemaProblem } from "../../../src/shared/json-schema.ts";
import { type AiMessage, type Message, type State, stateOf } from "../../../src/shared/messages.ts";
import type { JobInput } from "../../../src/shared/rpc.ts";
import { messageForModel } from "../artifacts/placeholders.ts";
import { ResultText } from "../artifacts/result-text.ts";
import type { Conversation } from "../graph/conversation.ts";
import { readOutput } from "../graph/output.ts";
import { pick } from "./brief.ts";
import { renderPieces } from "./render.ts";

/** What a finished subagent gives its parent: its text, with any artifacts, and state to write. */
export function handback(
  subagent: Conversation,
  said: Message[],
  { output, state: declared }: JobInput["handback"],
): { text: ResultText; state: State | undefined } {
  // A model may give its answer beside a tool call, and then end with an empty message.
  const answer = said.filter((message) => message.role === "ai").findLast((m) => m.content.trim());
  if (!answer) throw new MandateError("subagent_failed", "It ended without an answer.");

  let text =
    output.messages === "all" ? transcriptText(subagent, said) : answerText(subagent, answer);
  if (output.as_artifact && !text.hasArtifacts) {
    const isJson = subagent.agent.output_schema && output.messages === "final";
    const card = {
      type: isJson ? "application/json" : "text/markdown",
      title: subagent.agent.name,
    };
    text = new ResultText().addWhole(text.fields.content, card);
  }
  if (answer.finish === "length" || answer.finish === "content_filter") {
    text.addPlain("\n\n[The answer was cut off before its end.]");
  }
  if (output.state.length === 0) return { text, state: undefined };

  const state = pick(writtenState(subagent, said, answer), output.state);
  for (const [key, value] of Object.entries(state)) {
    const problem = schemaProblem(declared[key] ?? {}, value);
    if (problem)
      throw new MandateError("subagent_failed", `Its state key "${key}" is invalid: ${problem}`);
  }
  return { text, state };
}

/** Markup inside a JSON string is escaped, and would not come out as it was meant. */
function answerText({ agent }: Conversation, { content }: AiMessage): ResultText {
  return agent.output_schema
    ? new ResultText().addPlain(content)
    : new ResultText().addAuthored(content);
}

function transcriptText({ attempt }: Conversation, said: Message[]): ResultText {
  const read = said.map((message) => messageForModel(message, attempt.order.limits.result_chars));
  return renderPieces(read).reduce(
    (result, { text, authored }) => (authored ? result.addAuthored(text) : result.addPlain(text)),
    new ResultText(),
  );
}

/** What its own subagents wrote, then the fields of its answer. What it was handed is no write. */
function writtenState({ agent }: Conversation, said: Message[], answer: AiMessage): State {
  const output = agent.output_schema && readOutput(agent.output_schema, answer.content);
  const fields =
    output && "value" in output && typeof output.value === "object" ? output.value : {};
  return { ...stateOf(said.filter(({ role }) => role === "tool")), ...fields };
}
