import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import type { Session } from "../session.ts";
import type { Entry } from "../transcript.ts";
import { labelOf } from "../wording.ts";
import { jobStatusOf } from "./job-notice.tsx";

/** Tells a screen reader of each new thing once, when it is whole, and not word by word. */
export function Announcer({ session }: { session: Session }): JSX.Element {
  const history = useRef<{ session: Session; keys: Set<string> }>(undefined);
  const lines = session.transcript.entries.flatMap((entry) => {
    const text = announcementOf(entry);
    return text ? [{ key: `${entry.id} ${entry.kind === "job" ? text : ""}`, text }] : [];
  });
  // What an old conversation holds when it opens is no news.
  if (history.current?.session !== session && session.link !== "loading") {
    history.current = { session, keys: new Set(lines.map(({ key }) => key)) };
  }
  return (
    <div class="unseen" aria-live="polite">
      {lines
        .filter(({ key }) => history.current?.keys.has(key) === false)
        .slice(-3)
        .map(({ key, text }) => (
          <p key={key}>{text}</p>
        ))}
    </div>
  );
}

function announcementOf(entry: Entry): string | undefined {
  switch (entry.kind) {
    case "reply":
      return entry.isWhole ? entry.text.slice(0, 2000).replace(/[*_`#|]+/g, " ") : undefined;
    case "artifact":
      return `New: ${entry.artifact.title}`;
    case "job":
      return `${labelOf(entry.job.agent)}: ${jobStatusOf(entry.job.status)}`;
    case "question": {
      const { question } = entry;
      if (question.kind === "ask_user") return question.question;
      return question.kind === "approval"
        ? `Approval needed: ${labelOf(question.tool)}`
        : undefined;
    }
    default:
      return undefined;
  }
}
