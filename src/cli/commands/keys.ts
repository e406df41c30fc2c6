import { createFiles } from "../files/create.ts";
import { createSecrets } from "../keys.ts";
import { type OutputOptions, report } from "../terminal.ts";

/** Writes each worker's secrets in the form of `.dev.vars` and of `wrangler deploy --secrets-file`. */
export async function writeKeys(
  serviceApiFile: string,
  runtimeFile: string,
  options: OutputOptions & { local?: boolean },
): Promise<void> {
  const { serviceApi, runtime } = await createSecrets();
  const dotenv = (secrets: object): string =>
    Object.entries({ ...secrets, ...(options.local && { ALLOW_LOOPBACK: "true" }) })
      .map(([name, value]) => `${name}='${value}'\n`)
      .join("");
  const files = createFiles(
    [
      [serviceApiFile, dotenv(serviceApi)],
      [runtimeFile, dotenv(runtime)],
    ],
    0o600,
  );
  report(options, { files }, () => [`Wrote ${files.join(" and ")}. The first has ADMIN_KEY.`]);
}
