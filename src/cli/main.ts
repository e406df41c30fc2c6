import { InvalidArgumentError, Option, program } from "commander";

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Use a number from 0 to 65535.");
}

program.name("mandate").description("Run teams of AI agents inside your SaaS product.");

// A command is imported when it runs, so that --help does not wait for wrangler to load.
program
  .command("dev")
  .description("Run Mandate on this machine, with no account and no network.")
  .option("--port <number>", "the port on 127.0.0.1, or 0 for any free one", parsePort, 8787)
  .option("--state <folder>", "where keys and data are kept", ".state")
  .addOption(
    new Option("--example <name>", "the example to load")
      .choices(["helpdesk", "research"])
      .default("helpdesk")
      .conflicts("empty"),
  )
  .option("--empty", "load no example")
  .action(async (options) => (await import("./dev.ts")).dev(options));

await program.parseAsync().catch((error: Error) => program.error(`error: ${error.message}`));
