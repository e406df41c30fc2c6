import { codePoints } from "../../../src/shared/artifact-markup.ts";

/** Like `slice`, but counted in code points, so that no character is cut in two. */
export function slicePoints(text: string, offset: number, count: number): string {
  const start = advance(text, 0, offset);
  return text.slice(start, advance(text, start, count));
}

/** One page of a text, and a notice of where the next begins if there is more. */
export function pageOf(text: string, offset: number, limit: number): string {
  const total = codePoints(text);
  if (offset > 0 && offset >= total) return `[Nothing here: the text has ${total} characters.]`;
  const page = slicePoints(text, offset, limit);
  const next = offset + limit;
  if (next >= total) return page;
  return `${page}\n\n[Characters ${offset} to ${next} of ${total}. For more, call again with offset ${next}.]`;
}

function advance(text: string, from: number, points: number): number {
  let at = from;
  for (let left = points; left > 0 && at < text.length; left--) {
    at += (text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1;
  }
  return at;
}
