// Runs any command through the launcher, such as `node bin/run.js wrangler --version`.
import { launch } from "./launcher.js";

const [command = "node", ...args] = process.argv.slice(2);
await launch(command, args);
