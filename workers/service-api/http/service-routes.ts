import { z } from "zod";
import { type Api, publicRoute, type Route } from "./route.ts";

/** What the service says of itself. */
export function serviceRoutes(api: Api): Route[] {
  return [
    publicRoute(
      "GET /ok",
      { summary: "Check that the service is up", response: z.object({ ok: z.boolean() }) },
      () => ({ ok: true }),
    ),
    publicRoute("GET /openapi.json", { summary: "Read this document" }, () =>
      api.getOpenAPI31Document({ openapi: "3.1.0", info: { title: "Mandate", version: "1" } }),
    ),
  ];
}
