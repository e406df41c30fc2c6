import { z } from "zod";
import { resourceFields } from "./fields.ts";

export const SkillRecord = z.strictObject({
  kind: z.literal("skill"),
  ...resourceFields,
  description: z.string().min(1).max(4096),
  body: z.string().min(1),
  files: z.record(z.string().min(1).max(256), z.string()).default({}),
});
export type SkillRecord = z.infer<typeof SkillRecord>;
