import { existsSync } from "node:fs";
import { deploy, rehearse } from "../deploy/deploy.ts";
import { deploymentFiles } from "../deploy/deployment.ts";
import { COMMAND } from "../package.ts";
import { bold, type OutputOptions, report } from "../terminal.ts";
import { wrangler } from "../wrangler.ts";

export async function deployCommand(
  name: string,
  options: OutputOptions & { dryRun?: boolean },
): Promise<void> {
  if (options.dryRun) {
    const names = await rehearse(name, wrangler);
    return report(options, { dry_run: true, names }, () => [
      "A dry run: Cloudflare was not asked, and no key was made. A deploy would",
      `  create the D1 database ${names.database} if it is missing, and migrate it`,
      `  deploy the worker ${names.runtime}, with the R2 bucket ${names.bucket}`,
      `  deploy the worker ${names.serviceApi}`,
    ]);
  }
  const { url, admin_key } = await deploy(name, wrangler);
  const { path } = deploymentFiles(name).keys;
  report(options, { url, admin_key }, () => [
    `${bold("Mandate is deployed at")} ${url}`,
    `  Console    ${url}/console/`,
    ...(admin_key ? [`  Admin key  ${admin_key}`] : []),
    ...(existsSync(path)
      ? [`  Keys       ${path} (back this up)`, "", `Next: ${COMMAND} apply --deployment ${name}`]
      : []),
  ]);
}
