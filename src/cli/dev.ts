import { styleText } from "node:util";
import { type Example, startExample } from "../../examples/example.ts";
import { helpdesk } from "../../examples/helpdesk/helpdesk.ts";
import { research } from "../../examples/research/research.ts";
import { type Api, connect } from "./api.ts";
import { type StackOptions, startStack } from "./local/stack.ts";
import { StateFile } from "./local/state.ts";

const EXAMPLES = { helpdesk, research };

export interface DevOptions extends StackOptions {
  example: keyof typeof EXAMPLES;
  empty?: boolean;
}

/** `<state>/dev.json`, which appears when everything is ready. */
interface Announcement {
  url: string;
  admin_key: string;
}

export async function dev(options: DevOptions): Promise<void> {
  const announcement = new StateFile<Announcement>(options.state, "dev.json");
  const earlier = announcement.read();
  if (earlier && (await isRunning(earlier))) {
    throw new Error(
      `Mandate already runs on this state at ${earlier.url}. Stop it, or choose another --state.`,
    );
  }
  announcement.remove();

  console.error("Starting the workers");
  // First, since a run that a crash cut short goes on as soon as the workers start.
  const example = options.empty
    ? undefined
    : await startExample(EXAMPLES[options.example], options.state);
  const { url, adminKey } = await startStack(options);
  const admin = connect(url, adminKey);
  // Even an empty save tells Mandate its address, which callback URLs are made from.
  await (example?.install(admin, url) ?? admin("POST", "/v1/apply", { records: [] }));

  const lines = [
    `${styleText("bold", "Mandate is running at")} ${styleText("cyan", url)}`,
    "",
    `  Admin key  in ${announcement.path}`,
    `  API        ${url}/openapi.json`,
  ];
  if (example)
    lines.push(`  Model      ${example.model}`, "", await sampleRequest(url, admin, example));
  console.log(`\n${lines.join("\n")}\n`);

  process.on("exit", () => announcement.remove());
  announcement.write({ url, admin_key: adminKey });
}

/** A killed process leaves its announcement behind, and its port may have a new owner by now. */
async function isRunning({ url, admin_key }: Announcement): Promise<boolean> {
  const headers = { authorization: `Bearer ${admin_key}` };
  return fetch(`${url}/v1/keys`, { headers, signal: AbortSignal.timeout(2000) }).then(
    (response) => response.ok,
    () => false,
  );
}

async function sampleRequest(url: string, admin: Api, { name, request }: Example): Promise<string> {
  const alice = { subject: "alice", tenant: "acme", roles: ["member"], ttl_seconds: 3600 };
  const { token } = await admin<{ token: string }>("POST", "/v1/tokens", alice);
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
  ].join("\n");
}
