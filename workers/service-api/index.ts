import { app } from "./app.ts";
import type { Env } from "./env.ts";
import { sweep } from "./threads/retention.ts";
import { deliverDue } from "./webhooks/deliver.ts";

export { Authority } from "./dispatch/authority.ts";

export default {
  fetch: app.fetch,
  async scheduled({ scheduledTime }, env) {
    // Neither may cut the other short by failing.
    const chores = [deliverDue(env, scheduledTime), sweep(env, scheduledTime)];
    await Promise.allSettled(chores);
    await Promise.all(chores);
  },
} satisfies ExportedHandler<Env>;
