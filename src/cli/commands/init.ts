import { readFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { createFiles } from "../files/create.ts";
import { fileSchema } from "../files/schema.ts";
import { RECORDS_FOLDER } from "../layout.ts";
import { COMMAND, PACKAGE } from "../package.ts";
import { dim, type OutputOptions, report } from "../terminal.ts";

const STARTER = join(PACKAGE, "examples/starter");

export function init(folder: string, options: OutputOptions): void {
  const files = createFiles([
    ...globSync("**", { cwd: STARTER })
      .sort()
      .map((name): [string, string] => [
        join(folder, name),
        readFileSync(join(STARTER, name), "utf8"),
      ]),
    [join(folder, RECORDS_FOLDER, "records.schema.json"), `${JSON.stringify(fileSchema())}\n`],
  ]);
  report(options, { files }, () => [
    ...files.map((file) => `+ ${file}`),
    "",
    `Next${folder === "." ? "" : `, in ${folder}`}:`,
    `  ${COMMAND} dev                 ${dim("applies the files, and again on each change")}`,
    `  ${COMMAND} secret set openai   ${dim("in a second terminal; or edit mandate/model.yaml")}`,
    `  ${COMMAND} chat assistant --user alice --role member`,
  ]);
}
