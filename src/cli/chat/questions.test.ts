import { expect, test } from "vitest";
import { describe } from "./questions.ts";

test("an approval spells out the marks in its arguments that show nothing", () => {
  const call = { name: "refund", args: { to: "al\u200bice\u{e0041}" } };
  const shown = describe({ value: { type: "approval", agent: "clerk", action_requests: [call] } });
  expect(shown).toContain('"al\\u200bice\\udb40\\udc41"');
});
