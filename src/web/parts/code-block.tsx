import type { JSX } from "preact";
import { CopyButton } from "./buttons.tsx";

export function CodeBlock({ code, language }: { code: string; language?: string }): JSX.Element {
  return (
    <div class="code-block">
      <div class="code-head">
        <span>{language?.split(" ")[0] || "text"}</span>
        <CopyButton label="Copy code" text={async () => code} />
      </div>
      <pre tabIndex={0}>
        <code>{code}</code>
      </pre>
    </div>
  );
}
