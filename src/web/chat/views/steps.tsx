import { Check, ChevronRight, Ellipsis, LoaderCircle, X } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Question } from "../../../shared/questions.ts";
import { Markdown } from "../../parts/markdown.tsx";
import type { Step } from "../transcript.ts";
import { labelOf } from "../wording.ts";

const STATUSES = {
  running: { Icon: LoaderCircle, label: "Working" },
  waiting: { Icon: Ellipsis, label: "Waiting" },
  success: { Icon: Check, label: "Done" },
  error: { Icon: X, label: "Not done" },
};
const PREVIEW_CHARS = 44;

interface Props {
  steps: Step[];
  waiting: Question[];
}

/** What an agent has called, with each subagent's work as it happens. */
export function Steps({ steps, waiting }: Props): JSX.Element {
  return (
    <ul class="steps" part="steps">
      {steps.map((step) => (
        <StepView key={step.id} step={step} waiting={waiting} />
      ))}
    </ul>
  );
}

function StepView({ step, waiting }: { step: Step; waiting: Question[] }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const { id, subagent, result } = step;
  const waits = waiting.some(({ call_id, path }) => call_id === id || path.includes(id));
  const status = result?.status ?? (waits ? "waiting" : "running");
  const { Icon, label } = STATUSES[status];
  const line = (
    <>
      <span class={`status ${status}`} role="img" aria-label={label}>
        <Icon size={status === "running" ? 17 : 11} strokeWidth={3} aria-hidden="true" />
      </span>
      <strong>{labelOf(subagent ?? step.tool)}</strong>
      <span class="doing">{!isOpen && ((status === "running" && doing(step)) || step.brief)}</span>
    </>
  );
  if (!subagent) return <li class="step">{line}</li>;
  return (
    <li>
      <details onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary class="step">
          {line}
          <ChevronRight class="chevron" size={15} aria-hidden="true" />
        </summary>
        {isOpen && (
          <div class="step-details">
            <p class="brief">{step.brief}</p>
            {step.steps.length > 0 && <Steps steps={step.steps} waiting={waiting} />}
            {status !== "error" && <Markdown text={result?.content ?? prose(step.draft)} />}
          </div>
        )}
      </details>
    </li>
  );
}

/** The latest thing that happens in a subagent, at any depth. */
function doing({ draft, steps }: Step): string | undefined {
  const open = steps.findLast(({ result }) => !result);
  if (open) return doing(open) ?? `${labelOf(open.subagent ?? open.tool)}…`;
  const text = prose(draft);
  if (text !== draft) return "Writing a document…";
  if (text.length <= PREVIEW_CHARS) return text.trim() || undefined;
  return `…${text.slice(-PREVIEW_CHARS).replace(/^\S*\s/, "")}`;
}

/** A draft up to its first artifact, which is shown as a card once it is whole. */
function prose(draft: string): string {
  return draft.split(/<artifact/i, 1)[0] ?? "";
}
