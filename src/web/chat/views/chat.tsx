import {
  ArrowLeft,
  ArrowUpRight,
  History,
  MessagesSquare,
  SquarePen,
  WifiOff,
} from "lucide-preact";
import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { IconButton } from "../../parts/buttons.tsx";
import type { Session } from "../session.ts";
import type { Threads } from "../threads.ts";
import { Announcer } from "./announcer.tsx";
import { Composer } from "./composer.tsx";
import { Conversation } from "./conversation.tsx";
import { Problem } from "./problem.tsx";
import { ThreadList } from "./thread-list.tsx";

interface ChatProps {
  session: Session;
  threads: Threads;
  heading: string;
  greeting: string;
  placeholder: string;
  suggestions: string[];
  /** Without an id, starts a new conversation. */
  onOpen(threadId?: string): void;
}

export function Chat(props: ChatProps): JSX.Element {
  const { session, threads, heading, onOpen } = props;
  const [showsList, setShowsList] = useState(false);
  const [draft, setDraft] = useState("");
  const field = useRef<HTMLTextAreaElement>(null);

  /** The control that the user pressed is about to go. On a phone, focus would raise the keyboard. */
  function focusField(): void {
    if (matchMedia("(pointer: fine)").matches) setTimeout(() => field.current?.focus());
  }

  function open(threadId?: string): void {
    onOpen(threadId);
    setShowsList(false);
    focusField();
  }

  function edit(text: string): void {
    session.discard();
    setDraft(draft ? `${text}\n${draft}` : text);
  }

  return (
    <section class="chat" aria-label={heading} onKeyDown={keepTyping}>
      <div class="head" part="header">
        <IconButton
          icon={showsList ? ArrowLeft : History}
          label={showsList ? "Back to the conversation" : "Conversations"}
          onClick={() => setShowsList(!showsList)}
        />
        <h2>{showsList ? "Conversations" : heading}</h2>
        <IconButton icon={SquarePen} label="New conversation" onClick={() => open()} />
      </div>
      {showsList && (
        <ThreadList
          threads={threads}
          current={session.threadId}
          onOpen={open}
          onDelete={(threadId) => threadId === session.threadId && onOpen()}
        />
      )}
      <div class="main" hidden={showsList}>
        {session.link === "new" && !session.outgoing ? (
          <Welcome {...props} onActed={focusField} />
        ) : (
          <Conversation
            key={session.threadId}
            session={session}
            onEdit={edit}
            onActed={focusField}
          />
        )}
        <div class="foot">
          {session.link === "lost" && (
            <p class="offline" role="status">
              <WifiOff size={15} aria-hidden="true" /> Reconnecting…
            </p>
          )}
          {session.problem && (
            <Problem error={session.problem.error}>
              <button type="button" onClick={session.problem.retry}>
                Try again
              </button>
            </Problem>
          )}
          <Composer
            field={field}
            session={session}
            placeholder={props.placeholder}
            draft={draft}
            onDraft={setDraft}
          />
        </div>
      </div>
      <Announcer session={session} />
    </section>
  );
}

function Welcome(props: ChatProps & { onActed(): void }): JSX.Element {
  function choose(suggestion: string): void {
    props.session.say(suggestion);
    props.onActed();
  }
  return (
    <div class="welcome">
      <span class="emblem">
        <MessagesSquare size={24} aria-hidden="true" />
      </span>
      <p>{props.greeting}</p>
      {props.suggestions.map((suggestion) => (
        <button type="button" onClick={() => choose(suggestion)}>
          {suggestion} <ArrowUpRight size={16} aria-hidden="true" />
        </button>
      ))}
    </div>
  );
}

/** A page cannot see that a key went to a field in here, and would take it as one of its shortcuts. */
function keepTyping(event: KeyboardEvent): void {
  const isField = (event.target as Element).matches("input, textarea");
  const isShortcut = event.ctrlKey || event.metaKey || event.key.length > 1;
  if (isField && !isShortcut) event.stopPropagation();
}
