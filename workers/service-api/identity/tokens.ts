import { errors } from "jose";
import type { Actor } from "../../../src/shared/actor.ts";
import { MandateError } from "../../../src/shared/errors.ts";
import type { Env } from "../env.ts";
import type { Caller } from "./caller.ts";
import { sign, verify } from "./signing.ts";

const TOKEN_TYPE = "mandate-user+jwt";

/** Proxies refuse longer headers, and a token that cannot be sent is of no use. */
const LONGEST_TOKEN = 8000;

export async function mintToken(
  env: Env,
  actor: Actor,
  ttlSeconds: number,
): Promise<{ token: string; expires_at: string }> {
  const now = Date.now() / 1000;
  const exp = Math.ceil(now + ttlSeconds);
  const token = await sign(env, TOKEN_TYPE, { actor, iat: Math.floor(now), exp });
  if (token.length > LONGEST_TOKEN) {
    const message = `The token would pass ${LONGEST_TOKEN} characters. Send fewer roles, groups or attributes.`;
    throw new MandateError("invalid_request", message);
  }
  return { token, expires_at: new Date(exp * 1000).toISOString() };
}

/** Reads no storage. Whether the minting key still stands is part of each decision. */
export async function verifyToken(env: Env, token: string): Promise<Caller> {
  try {
    const { actor, exp } = await verify<{ actor: Actor }>(env, TOKEN_TYPE, token);
    return { actor, expires_at: exp * 1000, actions: [] };
  } catch (error) {
    if (!(error instanceof errors.JOSEError)) throw error;
    const cause = error instanceof errors.JWTExpired ? "has expired" : "is not valid";
    throw new MandateError("unauthenticated", `The token ${cause}. Get a new one.`);
  }
}
