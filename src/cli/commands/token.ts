import { createClient } from "../../client/index.ts";
import { type TargetOptions, targetOf } from "../target.ts";
import { type OutputOptions, report } from "../terminal.ts";
import { claimsOf, type UserOptions } from "../user.ts";

export interface TokenOptions extends TargetOptions, UserOptions, OutputOptions {
  ttl?: number;
}

export async function token(options: TokenOptions): Promise<void> {
  const client = createClient(targetOf(options));
  const claims = await claimsOf(client, options);
  if (!claims) throw new Error("Say whose token it is, with --user.");
  const minted = await client("POST /v1/tokens", { body: { ...claims, ttl_seconds: options.ttl } });
  report(options, minted, () => [minted.token]);
}
