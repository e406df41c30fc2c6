import { randomUUID } from "node:crypto";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { startLoopback } from "./loopback.ts";

/** Publishes one key at every path of a loopback server, and signs tokens with it. */
export async function startIdentityProvider() {
  let key = await createKey();
  const publish = () => ({ keys: [key.jwk] });
  const server = await startLoopback(publish);
  const sign = (claims: object) =>
    new SignJWT({ exp: Math.floor(Date.now() / 1000) + 600, ...claims })
      .setProtectedHeader({ alg: "RS256", typ: "JWT", kid: key.jwk.kid })
      .sign(key.privateKey);
  return {
    server,
    publish,
    sign,
    /** The record of an issuer whose tokens `login` makes. */
    issuer: (name: string, fields: object = {}) => ({
      kind: "issuer",
      name,
      issuer: `https://${name}.example.com`,
      jwks_url: `${server.url}/${name}`,
      audience: "mandate",
      claims: { tenant: "org", roles: "roles" },
      ...fields,
    }),
    login: (name: string, claims: object = {}) =>
      sign({ iss: `https://${name}.example.com`, aud: "mandate", sub: "alice", ...claims }),
    async rotate() {
      key = await createKey();
    },
    close: server.close,
  };
}
export type IdentityProvider = Awaited<ReturnType<typeof startIdentityProvider>>;

async function createKey() {
  const { privateKey, publicKey } = await generateKeyPair("RS256");
  return { privateKey, jwk: { ...(await exportJWK(publicKey)), kid: randomUUID() } };
}
