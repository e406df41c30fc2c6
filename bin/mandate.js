#!/usr/bin/env node
import { join } from "node:path";
import { launch, PACKAGE } from "./launcher.js";

await launch("node", [join(PACKAGE, "src", "cli", "main.ts"), ...process.argv.slice(2)]);
