import { ownerOf } from "../../../src/shared/actor.ts";
import { MandateError } from "../../../src/shared/errors.ts";
import { schemaProblem } from "../../../src/shared/json-schema.ts";
import type { Answer, Question } from "../../../src/shared/questions.ts";
import type { Pause } from "../../../src/shared/rpc.ts";

/** Refuses an answer that does not fit its question. The Runtime refuses one that comes too late. */
export function checkAnswers(pause: Pause, answers: Record<string, Answer>): void {
  const byId = new Map(Object.entries(answers));
  for (const question of pause.questions) {
    const answer = byId.get(question.id);
    if (answer && answer.type !== "expired") checkAnswer(question, answer, ownerOf(pause.actor));
  }
}

function checkAnswer(question: Question, answer: Answer, requester: string): void {
  if (question.kind !== "approval" && answer.type === "reply") return;
  if (question.kind !== "approval" || !("by" in answer)) {
    const message = `"${answer.type}" is no answer to what "${question.tool}" waits for.`;
    throw new MandateError("invalid_request", message);
  }
  if (question.by && ownerOf(answer.by) === requester) {
    const message = `"${question.tool}" needs the approval of someone else, with the role "${question.by}".`;
    throw new MandateError("permission_denied", message);
  }
  const problem = answer.type === "edit" && schemaProblem(question.parameters, answer.args);
  if (problem) {
    const message = `The edited arguments do not fit "${question.tool}": ${problem}`;
    throw new MandateError("invalid_request", message);
  }
}
