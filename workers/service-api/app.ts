import { OpenAPIHono } from "@hono/zod-openapi";
import { MandateError } from "../../src/shared/errors.ts";
import { approvalRoutes } from "./approvals/routes.ts";
import { catalogRoutes } from "./catalog/routes.ts";
import { secretRoutes } from "./catalog/secrets.ts";
import { dispatchRoutes } from "./dispatch/routes.ts";
import { answerError } from "./http/errors.ts";
import { type Api, mount } from "./http/route.ts";
import { serviceRoutes } from "./http/service-routes.ts";
import { keyRoutes } from "./identity/key-routes.ts";
import { tokenRoutes } from "./identity/token-routes.ts";
import { langGraphRoutes } from "./protocols/langgraph/routes.ts";
import { threadContentRoutes } from "./threads/routes.ts";
import { usageRoutes } from "./usage/routes.ts";

export const app: Api = new OpenAPIHono();

mount(app, serviceRoutes(app));
mount(app, [...catalogRoutes, ...secretRoutes, ...keyRoutes, ...tokenRoutes]);
mount(app, [...dispatchRoutes, ...threadContentRoutes, ...langGraphRoutes]);
mount(app, [...approvalRoutes, ...usageRoutes]);

app.onError(answerError);
app.notFound((c) => {
  const message = `There is no route ${c.req.method} ${c.req.path}. See /openapi.json.`;
  return answerError(new MandateError("not_found", message), c);
});
