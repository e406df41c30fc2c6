import { existsSync, statSync } from "node:fs";
import { styleText } from "node:util";
import { type Example, startExample } from "../../../examples/example.ts";
import { helpdesk } from "../../../examples/helpdesk/helpdesk.ts";
import { research } from "../../../examples/research/research.ts";
import { type Client, createClient } from "../../client/index.ts";
import { readSettings } from "../files/settings.ts";
import { RECORDS_FOLDER } from "../layout.ts";
import { consoleLink } from "../local/console-link.ts";
import { type StackOptions, startStack } from "../local/stack.ts";
import { type Announcement, announcementIn } from "../local/state.ts";
import { keepApplied } from "../local/watch.ts";
import { COMMAND } from "../package.ts";
import { type OutputOptions, report, withProgress } from "../terminal.ts";

const EXAMPLES = { helpdesk, research };

export interface DevOptions extends StackOptions, OutputOptions {
  example?: keyof typeof EXAMPLES;
  empty?: boolean;
}

export async function dev(given: string[], options: DevOptions): Promise<void> {
  const { paths, chosen } = contentOf(given, options);
  const vars = readSettings().get("dev")?.vars;
  const announcement = announcementIn(options.state);
  const earlier = announcement.read();
  if (earlier && (await isRunning(earlier))) {
    throw new Error(
      `Mandate already runs on this state at ${earlier.url}. Stop it, or choose another --state.`,
    );
  }
  announcement.remove();

  // First, since a run that a crash cut short goes on as soon as the workers start.
  const example = chosen && (await startExample(chosen, options.state));
  const { url, adminKey } = await withProgress("Starting the workers", () =>
    startStack({ ...options, vars }),
  );
  const admin = createClient({ url, token: adminKey });
  // Even an empty save tells Mandate its address, which callback URLs are made from.
  await (example?.install(admin, url) ?? admin("POST /v1/apply", { body: { records: [] } }));
  if (paths.length > 0) await keepApplied(admin, paths, options.json ?? false);

  const lines = [
    `${styleText("bold", "Mandate is running at")} ${styleText("cyan", url)}`,
    "",
    ...(example?.pages ? [`  Shop       ${styleText("cyan", example.origin)}`] : []),
    `  Console    ${styleText("cyan", await consoleLink(url, admin))}`,
    `  Admin key  in ${announcement.path}`,
    `  API        ${url}/openapi.json`,
  ];
  if (paths.length > 0) lines.push(`  Records    ${paths.join(", ")}, applied on each change`);
  if (example)
    lines.push(`  Model      ${example.model}`, "", await sampleRequest(url, admin, example));
  report(options, { url, admin_key_in: announcement.path }, () => ["", ...lines, ""]);

  process.on("exit", () => announcement.remove());
  announcement.write({ url, admin_key: adminKey });
}

/** With nothing asked for, a project's own records are loaded, or else the helpdesk. */
function contentOf(
  paths: string[],
  { example, empty }: DevOptions,
): { paths: string[]; chosen?: Example } {
  const missing = paths.find((path) => !existsSync(path));
  if (missing) throw new Error(`There is no file or folder ${missing}.`);
  if (example || empty || paths.length > 0) return { paths, chosen: example && EXAMPLES[example] };
  const hasRecords = statSync(RECORDS_FOLDER, { throwIfNoEntry: false })?.isDirectory();
  return hasRecords ? { paths: [RECORDS_FOLDER] } : { paths, chosen: helpdesk };
}

/** A killed process leaves its announcement behind, and its port may have a new owner by now. */
async function isRunning({ url, admin_key }: Announcement): Promise<boolean> {
  const headers = { authorization: `Bearer ${admin_key}` };
  return fetch(`${url}/v1/keys`, { headers, signal: AbortSignal.timeout(2000) }).then(
    (response) => response.ok,
    () => false,
  );
}

async function sampleRequest(
  url: string,
  admin: Client,
  { name, request }: Example,
): Promise<string> {
  const alice = { subject: "alice", tenant: "acme", roles: ["member"], ttl_seconds: 3600 };
  const { token } = await admin("POST /v1/tokens", { body: alice });
  const body = {
    assistant_id: name,
    input: { messages: [{ role: "user", content: request }] },
    stream_mode: ["updates"],
  };
  return [
    `Ask the ${name} agent as alice, a member of tenant acme. Her token lasts an hour.`,
    "",
    `curl -N ${url}/runs/stream \\`,
    `  -H 'Authorization: Bearer ${token}' \\`,
    "  -H 'Content-Type: application/json' \\",
    `  -d '${JSON.stringify(body)}'`,
    "",
    `Or in a terminal: ${COMMAND} chat ${name} --user alice --tenant acme --role member`,
  ].join("\n");
}
