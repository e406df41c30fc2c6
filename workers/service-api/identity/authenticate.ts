import { MandateError } from "../../../src/shared/errors.ts";
import type { Env } from "../env.ts";
import type { Caller } from "./caller.ts";
import { verifyKey } from "./keys.ts";
import { verifyToken } from "./tokens.ts";

const JWT = /^eyJ[\w-]*\.[\w-]*\.[\w-]*$/;

export async function authenticate(env: Env, headers: Headers): Promise<Caller> {
  const bearer = headers.get("authorization")?.match(/^Bearer\s+(\S+)$/i)?.[1];
  const credential = bearer ?? headers.get("x-api-key");
  if (!credential) {
    const message = "Send an API key or a user's token as `Authorization: Bearer <credential>`.";
    throw new MandateError("unauthenticated", message);
  }
  return JWT.test(credential) ? verifyToken(env, credential) : verifyKey(env, credential);
}
