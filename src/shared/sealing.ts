import { z } from "zod";

/** A secret is a compact JWE, sealed to the Runtime's X25519 public key. */
export const SEAL_ALGORITHM = "ECDH-ES";
export const SEAL_ENCRYPTION = "A256GCM";

/** The JWE's protected header. Whoever edits a record's URL cannot change where its secret may go. */
export const SealHeader = z.object({
  kid: z.string(),
  name: z.string(),
  origins: z.array(z.string()),
});
export type SealHeader = z.infer<typeof SealHeader>;
