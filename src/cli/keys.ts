import { randomBytes } from "node:crypto";
import { calculateJwkThumbprint, exportJWK, generateKeyPair, type JWK } from "jose";
import { BUNDLE_ALGORITHM } from "../shared/bundle.ts";
import { SEAL_ALGORITHM } from "../shared/sealing.ts";

/** The secrets of each worker. Key sets are JWKS documents whose first key is the current one. */
export interface WorkerSecrets {
  serviceApi: { ADMIN_KEY: string; SIGNING_KEYS: string; SEALING_KEYS: string };
  runtime: { VERIFYING_KEYS: string; UNSEALING_KEYS: string };
}

export async function createSecrets(): Promise<WorkerSecrets> {
  const signing = await createKey(BUNDLE_ALGORITHM, "Ed25519");
  const sealing = await createKey(SEAL_ALGORITHM, "X25519");
  return {
    serviceApi: {
      ADMIN_KEY: `mk_${randomBytes(32).toString("base64url")}`,
      SIGNING_KEYS: keySet(signing),
      SEALING_KEYS: keySet(publicPart(sealing)),
    },
    runtime: { VERIFYING_KEYS: keySet(publicPart(signing)), UNSEALING_KEYS: keySet(sealing) },
  };
}

async function createKey(alg: string, crv: string): Promise<JWK> {
  const { privateKey } = await generateKeyPair(alg, { crv, extractable: true });
  const jwk = await exportJWK(privateKey);
  return { ...jwk, alg, kid: await calculateJwkThumbprint(jwk) };
}

function publicPart({ d: _private, ...jwk }: JWK): JWK {
  return jwk;
}

function keySet(...keys: JWK[]): string {
  return JSON.stringify({ keys });
}
