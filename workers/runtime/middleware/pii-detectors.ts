import type { Middleware } from "../../../src/shared/records/middleware.ts";

export type PiiKind = Middleware<"pii">["detect"][number];

interface Detector {
  /** Every repetition in it is bounded, so a search takes linear time. */
  pattern: RegExp;
  confirm(match: string): boolean;
  mask(match: string): string;
}

const { raw } = String;

/** A number stands alone when it is no part of an id or a decimal. JSON's `\n` counts as a space. */
const START = raw`(?:(?<![\w#$€£¥₩+]|\w-|\d\.)|(?<=\\[nrt]))`;
const END = raw`(?!\w|[-.]\d)`;

function standalone(...forms: string[]): RegExp {
  return new RegExp(raw`(?=[\da-f+(])${START}(?:${forms.join("|")})${END}`, "gi");
}

const LETTER = raw`\w\u00c0-\u024f`;
const EMAIL = new RegExp(
  raw`(?:(?<![${LETTER}\\])|(?<=\\[nrt])|(?<=\\)(?![nrt]))[${LETTER}][${LETTER}.+%'-]{0,63}` +
    raw`(?:@|%40)(?:[${LETTER}-]{1,63}\.){1,8}[a-z]{2,24}`,
  "gi",
);

const CARD_ISSUER = "(?=4|5[0-8]|2[2-7]|6|35)";
const OCTET = raw`(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;

/** In the order in which they are applied: an address may hold digits, and a card looks like a phone. */
export const DETECTORS: Record<PiiKind, Detector> = {
  email: {
    pattern: EMAIL,
    confirm: (match) => !/@\dx\.[a-z]+$/i.test(match),
    mask: (match) => match.replace(/^(.).*?(@|%40)/, "$1***$2"),
  },
  credit_card: {
    pattern: standalone(
      raw`${CARD_ISSUER}\d{4}(?:[ -]?\d{4}){3}(?:\d{3})?`,
      raw`3[04678]\d\d[ -]?\d{6}[ -]?\d{4,5}`,
    ),
    confirm: (match) => passesLuhn(digitsOf(match)),
    mask: lastFour,
  },
  ip: {
    pattern: standalone(
      raw`(?<!version:? )${OCTET}(?:\.${OCTET}){3}`,
      raw`(?<![\da-f]{4}:)[\da-f]{4}(?::[\da-f]{0,4}){1,6}:[\da-f]{1,4}`,
    ),
    confirm: (match) =>
      /\d/.test(match) && (!match.includes(":") || URL.canParse(`http://[${match}]`)),
    mask: (match) => match.replace(/\w+(?=[.:])/g, "*"),
  },
  phone: {
    pattern: standalone(
      raw`\+[1-9](?:[ .()-]{0,2}\d){6,14}`,
      raw`(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}`,
      raw`(?:\(0\d{1,3}\) ?|0\d{1,3}[ -])\d{3,4}[ -]\d{3,4}`,
      raw`0[1-9]\d{1,3} \d{6,8}`,
      raw`0[1-9](?:[ .]\d\d){4}`,
      raw`010\d{8}`,
      raw`(?<=(?:phone|mobile|\btel)(?:.?number)?(?: is)?\W{1,6})\d{9,12}`,
    ),
    confirm: (match) => digitsOf(match).length >= 9 && !/^\+[\d ]+\.\d\d$/.test(match),
    mask: lastFour,
  },
};

function digitsOf(text: string): string {
  return text.replace(/\D/g, "");
}

function lastFour(match: string): string {
  return `****${digitsOf(match).slice(-4)}`;
}

function passesLuhn(digits: string): boolean {
  const sum = [...digits].reverse().reduce((total, digit, place) => {
    const value = Number(digit) * (place % 2 === 1 ? 2 : 1);
    return total + (value > 9 ? value - 9 : value);
  }, 0);
  return sum % 10 === 0;
}
