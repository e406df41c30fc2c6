import { z } from "zod";
import { MandateError } from "../../../src/shared/errors.ts";
import { Action, Claim } from "../../../src/shared/records/access.ts";
import { all, batch, db } from "../db/batch.ts";
import type { Tables } from "../db/tables.ts";
import { type Route, route } from "../http/route.ts";
import { generateKey } from "./keys.ts";

const NewKey = z
  .strictObject({ name: Claim.nullish(), actions: z.array(Action).min(1), tenant: Claim.nullish() })
  .refine(({ actions, tenant }) => !tenant || !actions.includes("admin"), {
    path: ["tenant"],
    error: "Records and keys belong to no tenant, so a key with admin cannot be held to one",
  });

const Shown = z.object({
  id: z.string(),
  name: z.string().nullable(),
  actions: z.array(Action),
  tenant: z.string().nullable(),
  created_at: z.iso.datetime(),
  revoked_at: z.iso.datetime().nullable(),
});

export const keyRoutes: Route[] = [
  route(
    "POST /v1/keys",
    {
      summary: "Create an API key, which is shown only this once",
      needs: "admin",
      body: NewKey,
      response: Shown.extend({ key: z.string() }),
    },
    async ({ c, env, body: { name = null, actions, tenant = null } }) => {
      const { key, ...stored } = generateKey();
      const row = {
        ...stored,
        name,
        actions: JSON.stringify([...new Set(actions)]),
        tenant,
        created_at: Date.now(),
        revoked_at: null,
      };
      await batch(env.DB, [db.insertInto("api_keys").values(row)]);
      c.header("Cache-Control", "no-store");
      return { ...shown(row), key };
    },
  ),
  route(
    "GET /v1/keys",
    { summary: "List API keys", needs: "admin", response: z.object({ keys: z.array(Shown) }) },
    async ({ env }) => {
      const rows = await all(env.DB, db.selectFrom("api_keys").selectAll().orderBy("created_at"));
      return { keys: rows.map(shown) };
    },
  ),
  route(
    "DELETE /v1/keys/{id}",
    {
      summary: "Revoke an API key, and the rights of the tokens that it minted",
      needs: "admin",
      status: 204,
    },
    async ({ env, params: { id } }) => {
      const [revoked] = await batch(env.DB, [
        db
          .updateTable("api_keys")
          .set(({ fn, val }) => ({ revoked_at: fn.coalesce("revoked_at", val(Date.now())) }))
          .where("id", "=", id)
          .returning("id"),
        db.updateTable("catalog").set((eb) => ({ revision: eb("revision", "+", 1) })),
      ]);
      if (revoked.length === 0) throw new MandateError("not_found", "No API key has this id.");
    },
  ),
];

function shown(row: Tables["api_keys"]): z.infer<typeof Shown> {
  const { id, name, actions, tenant, created_at, revoked_at } = row;
  return {
    id,
    name,
    actions: JSON.parse(actions),
    tenant,
    created_at: new Date(created_at).toISOString(),
    revoked_at: revoked_at === null ? null : new Date(revoked_at).toISOString(),
  };
}
