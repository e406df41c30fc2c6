import { z } from "zod";
import { MandateError } from "../../../src/shared/errors.ts";
import type { Conversation } from "../graph/conversation.ts";
import { builtIn, success, type Tool } from "../tools/tool.ts";
import { pageOf } from "./paging.ts";
import { withPlaceholders } from "./placeholders.ts";
import { describeShelf, fetchArtifact, requireOnShelf, shelfOf } from "./shelf.ts";

const getArtifact = builtIn(
  "get_artifact",
  "Read the text of an artifact, only if you need it to answer. Without an id, lists the artifacts.",
  z.object({
    artifact_id: z.string().optional(),
    offset: z.int().min(0).optional().describe("The first character to read."),
    limit: z.int().min(1).optional().describe("How many characters to read."),
  }),
);

export function getArtifactTool(conversation: Conversation): Tool {
  const { attempt } = conversation;
  const { result_chars } = attempt.order.limits;
  return getArtifact(async ({ artifact_id: id, offset, limit }, { said }) => {
    if (!id) return success(describeShelf(await shelfOf(conversation, said)));
    const size = Math.min(limit ?? result_chars, result_chars);
    const page = (text: string) => ({ ...success(pageOf(text, offset ?? 0, size)), paged: true });

    // A result that was cut for its length is read by the id of its call.
    const known = [...conversation.history, ...said];
    const result = known.find((message) => message.role === "tool" && message.call_id === id);
    if (result?.role === "tool") return page(withPlaceholders(result));

    requireOnShelf(await shelfOf(conversation, said), [id]);
    const artifact = await fetchArtifact(attempt, id);
    if (!artifact) throw new MandateError("not_found", `Artifact ${id} is gone.`);
    attempt.journal.note({ type: "artifacts.used", ids: [id], as: "fetched" });
    return page(artifact.body);
  });
}
