#!/usr/bin/env node
import { join } from "node:path";
import { IS_CHECKOUT, launch, PACKAGE } from "./launcher.js";

// Node strips no types under node_modules, so an installed copy runs what `prepare` compiled.
const main = join(PACKAGE, IS_CHECKOUT ? "src/cli/main.ts" : "dist/cli/main.js");
await launch("node", [main, ...process.argv.slice(2)]);
