import { readFile } from "node:fs/promises";
import { Hono } from "hono";
import { parseAllDocuments } from "yaml";
import type { Api } from "../../src/cli/api.ts";
import { StateFile } from "../../src/cli/local/state.ts";
import { offlineModel } from "../offline-model.ts";
import { chooseProvider, modelRecord } from "../provider.ts";
import { serve } from "../serve.ts";
import { helpdeskRules } from "./rules.ts";
import { shop } from "./shop.ts";

export const REPORT_REQUEST = "Write a report on my recent orders.";

export interface Helpdesk {
  /** Which model answers, in words. */
  model: string;
  /** Saves the example's records. Those that are unchanged keep their version. */
  install(admin: Api): Promise<void>;
}

/** Starts the shop and the offline model. */
export async function startHelpdesk(state: string): Promise<Helpdesk> {
  const app = new Hono().route("/", shop).route("/v1", offlineModel(helpdeskRules));
  const origin = await serve(app, new StateFile(state, "helpdesk.json"));
  const provider = chooseProvider(process.env, `${origin}/v1`);
  return {
    model: provider.label,
    async install(admin): Promise<void> {
      const yaml = await readFile(new URL("records.yaml", import.meta.url), "utf8");
      const documents = parseAllDocuments(yaml.replaceAll("https://shop.example.com", origin));
      const [mistake] = documents.flatMap(({ errors }) => errors);
      if (mistake) throw new Error(`records.yaml: ${mistake.message}`);
      const records = documents.map((document) => document.toJS());
      await admin("POST", "/v1/apply", {
        records: [await modelRecord(admin, provider), ...records],
      });
    },
  };
}
