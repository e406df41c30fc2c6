import type { Connection } from "./connection.ts";

/** What a form needs of a question, whether the thread asks it or one of its jobs. */
export interface Asked {
  id: string;
  kind: "approval" | "ask_user" | "callback";
  agent: string;
  tool: string;
  args?: Record<string, unknown>;
  question?: string;
  options?: string[];
  /** The role that answers, when it is not the user. */
  by?: string | null;
  job_id?: string | null;
}

export type Decision =
  | { type: "approve" | "reject" }
  | { type: "edit"; args: Record<string, unknown> }
  | { type: "reply"; text: string };

/** A decision as the `command` of a run. */
export function commandOf({ id }: Asked, decision: Decision): object {
  return {
    resume: { [id]: decision.type === "reply" ? decision.text : { decisions: [decision] } },
  };
}

/** What the thread's jobs want of the user. They ask in threads of their own, which nobody follows. */
export async function jobQuestions(connection: Connection, thread_id: string): Promise<Asked[]> {
  type Listed = { approvals: (Asked & { details_omitted?: true })[] };
  const { approvals } = await connection.json<Listed>("GET /v1/approvals", {
    query: { thread_id },
  });
  const whole = ({ id }: Asked) =>
    connection.json<Asked>("GET /v1/approvals/{id}", { params: { id } });
  return Promise.all(
    approvals
      .filter(({ job_id }) => job_id)
      .map((asked) => (asked.details_omitted ? whole(asked) : asked)),
  );
}
