import { expect, test } from "vitest";
import { type Middleware, MiddlewareRecord } from "../../../src/shared/records/middleware.ts";
import { stored } from "../../../test/support/model-call.ts";
import { scrub } from "./pii.ts";

const pii = (options = {}) =>
  MiddlewareRecord.parse({
    kind: "middleware",
    name: "p",
    type: "pii",
    ...options,
  }) as Middleware<"pii">;
const clean = (system: string, options?: object) =>
  scrub({ system, messages: [], tools: [] }, pii(options)).system;

const FOUND = {
  EMAIL: [
    "kim@example.com",
    "o'neil+shop@mail.example.co.uk",
    "josé@example.es",
    "kim%40example.com",
  ],
  CREDIT_CARD: [
    "4111111111111111",
    "4111 1111 1111 1111",
    "5555-5555-5555-4444",
    "3782 822463 10005",
  ],
  IP: ["203.0.113.7", "2001:db8::8a2e:370:7334", "fe80::1"],
  PHONE: [
    "+1 (415) 555-0132",
    "+821012345678",
    "+44 (0)20 7946 0958",
    "(415) 555-0132",
    "415.555.0132",
    "555-123-4567",
    "1-800-555-0199",
    "010-1234-5678",
    "01012345678",
    "07700 900123",
    "06 12 34 56 78",
  ],
};

test.each(Object.entries(FOUND).flatMap(([kind, values]) => values.map((value) => [value, kind])))(
  "%s is found in prose, in Korean and in JSON",
  (value, kind) => {
    const places = (text: string) =>
      `Use ${text}. 연락처는${text}입니다 ${JSON.stringify([`a\n${text}`])} x:${text},1`;
    expect(clean(places(value))).toBe(places(`[REDACTED_${kind}]`));
  },
);

test.each([
  "2026-12-30 12:30:45, 2026-12-30T12:30:45.123+09:00, 01-02-2026 10:15, 30.12.2026",
  "order 112-1234567-1234567, ORD-415-555-0132, #4111111111111111, 4155550132",
  "4111 1111 1111 1112, 1767052800000, 4006381333931, 0.4111111111111111",
  "$1,234,567.89, +1234567.89, 1 234 567 890, 100.200.300.400, +12.5%",
  "550e8400-e29b-41d4-a716-446655440000, 00:1a:2b:3c:4d:5e, face::add, 2026:12:30",
  "version 1.2.3.4, v1.2.3.4, 1.2.3.4.5, react@18.2.0, logo@2x.png, @kim",
])("%j is left alone", (text) => {
  expect(clean(text)).toBe(text);
});

test("bare digits are a phone number when they are called one", () => {
  expect(clean('{"phone_number": "4155550132"}')).toBe('{"phone_number": "[REDACTED_PHONE]"}');
});

test("masking keeps enough to tell values apart, and `detect` chooses the kinds", () => {
  const text = "kim@example.com 4111 1111 1111 1111 203.0.113.7 415-555-0132";
  expect(clean(text, { strategy: "mask" })).toBe("k***@example.com ****1111 *.*.*.7 ****0132");
  expect(clean(text, { detect: ["ip"] })).toBe(text.replace("203.0.113.7", "[REDACTED_IP]"));
});

test("contents, reasoning and arguments are scrubbed in a copy", () => {
  const mail = "kim@example.com";
  const args = { to: [{ [mail]: mail }], card: 4111111111111111, amount: 5, note: null };
  const messages = stored({ reasoning: mail, calls: [{ name: "send", args }] }).map((message) => ({
    ...message,
    content: mail,
  }));
  const request = { system: mail, messages, tools: [] };
  const before = structuredClone(request);
  const scrubbed = scrub(request, pii());
  expect(JSON.stringify(scrubbed)).not.toMatch(/kim|4111/);
  expect(scrubbed.messages[1]).toMatchObject({ calls: [{ args: { amount: 5, note: null } }] });
  expect(request).toEqual(before);
});

// A search that is not linear would need hours for these.
test.each(["a", "a.", "a@", "1", "1.", "+1 ", "abcd:"])("it gets through 1 MB of %j", (unit) => {
  const text = unit.repeat(1_000_000 / unit.length);
  expect(clean(text) === text).toBe(true);
});
