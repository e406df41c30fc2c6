import { app } from "./app.ts";
import type { Env } from "./env.ts";
import { sweep } from "./threads/retention.ts";

export { Authority } from "./dispatch/authority.ts";

export default {
  fetch: app.fetch,
  scheduled: (controller, env) => sweep(env, controller.scheduledTime),
} satisfies ExportedHandler<Env>;
