import { z } from "zod";
import { MandateError } from "../../../src/shared/errors.ts";
import { invalid } from "../../../src/shared/problems.ts";
import { Claim, IssuerName, LOCAL_ISSUER } from "../../../src/shared/records/access.ts";
import { Attributes } from "../../../src/shared/records/fields.ts";
import { attributeProblems } from "../access/attributes.ts";
import { factsOf, rulesQuery } from "../access/facts.ts";
import { all } from "../db/batch.ts";
import { publicRoute, type Route, route } from "../http/route.ts";
import { publicKeys } from "./signing.ts";
import { mintToken } from "./tokens.ts";

const HOUR_SECONDS = 3600;
const Claims = z.array(Claim).max(500).optional();

const NewToken = z.strictObject({
  subject: Claim,
  tenant: Claim.nullish(),
  issuer: IssuerName.default(LOCAL_ISSUER),
  roles: Claims,
  groups: Claims,
  attributes: Attributes.default({}),
  ttl_seconds: z
    .int()
    .positive()
    .max(30 * 24 * HOUR_SECONDS)
    .default(HOUR_SECONDS),
});

export const tokenRoutes: Route[] = [
  route(
    "POST /v1/tokens",
    {
      summary: "Mint a token for one of your users",
      needs: "mint",
      body: NewToken,
      response: z.object({ token: z.string(), expires_at: z.iso.datetime() }),
    },
    async ({ c, env, caller: { actor: key }, body: { ttl_seconds, ...claims } }) => {
      const tenant = claims.tenant ?? key.tenant;
      if (key.tenant !== null && tenant !== key.tenant) {
        const message = `This key mints tokens for the tenant "${key.tenant}" only.`;
        throw new MandateError("permission_denied", message);
      }
      if (Object.keys(claims.attributes).length > 0) {
        const { declarations } = factsOf(key, await all(env.DB, rulesQuery(key))).rules;
        const problems = attributeProblems(claims.attributes, "actor", declarations);
        if (problems.length > 0) throw invalid(problems);
      }
      c.header("Cache-Control", "no-store");
      return mintToken(env, { ...claims, tenant, key_id: key.key_id }, ttl_seconds);
    },
  ),
  publicRoute(
    "GET /.well-known/jwks.json",
    { summary: "Read the public keys that verify what Mandate signs" },
    ({ env }) => publicKeys(env),
  ),
];
