import type { ModelRecord } from "../../../src/shared/records/model.ts";
import type { Connection } from "./connection.ts";
import type { Draft } from "./draft.ts";
import type { ModelRequest } from "./request.ts";
import { responsesBody } from "./responses-body.ts";
import { ResponsesReader } from "./responses-events.ts";

/** A model that does not reason may refuse to be asked for its reasoning. */
const REASONING = { field: "include", refusal: /encrypted.content is not supported/i };

/** Asks a Responses endpoint, and folds its answer into `draft`. Import it on first use only. */
export async function streamResponses(
  model: ModelRecord,
  request: ModelRequest,
  connection: Connection,
  draft: Draft,
): Promise<void> {
  const body = responsesBody(model, request);
  await connection.post("/responses", body, REASONING, new ResponsesReader(draft));
}
