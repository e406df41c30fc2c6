import { HumanMessage } from "@langchain/core/messages";
import { expect, test } from "vitest";
import { HumanMessages } from "./human-messages.ts";

const IMAGE = "data:image/png;base64,AAAA";
const text = (text: string) => ({ type: "text", text });

test.each<[unknown]>([
  ["Hi."],
  [["Hi."]],
  [[["user", "Hi."]]],
  [{ role: "user", content: "Hi." }],
  [[{ type: "human", content: [text("Hi.")], state: { plan: "gold" } }]],
  [[JSON.parse(JSON.stringify(new HumanMessage("Hi.")))]],
])("%j is one plain message", (messages) => {
  expect(HumanMessages.parse(messages)).toEqual([
    { role: "human", id: expect.any(String), content: "Hi." },
  ]);
});

test.each([
  { type: "image_url", image_url: IMAGE },
  { type: "image_url", image_url: { url: IMAGE, detail: "low" } },
  { type: "image", url: IMAGE },
  { type: "image", mimeType: "image/png", data: "AAAA" },
  { type: "image", source_type: "base64", mime_type: "image/png", data: "AAAA" },
])("the part %j is an image", (part) => {
  const [message] = HumanMessages.parse([{ role: "user", content: [text("A"), part, text("B")] }]);
  expect(message).toMatchObject({ content: "A\nB", images: [IMAGE] });
});

test.each<[string, unknown]>([
  ["empty", [" \n"]],
  ["empty", [{ role: "user" }]],
  ['role "user"', [null]],
  ["content part", [{ role: "user", content: [{ type: "file" }] }]],
  [
    "data: URL",
    [{ role: "user", content: [{ type: "image", url: "data:image/svg+xml;base64,AAAA" }] }],
  ],
  ["same id", ["A", "B"].map((content) => ({ role: "user", id: "m", content }))],
])("the refusal says %s for %j", (cause, messages) => {
  expect(HumanMessages.safeParse(messages).error?.issues[0]?.message).toContain(cause);
});
