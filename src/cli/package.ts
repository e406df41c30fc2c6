import { join, relative, resolve } from "node:path";

/** This file is two folders deep both as source, in src/cli, and compiled, in dist/cli. */
export const PACKAGE = resolve(import.meta.dirname, "../..");

/** An installed copy has builds and no sources, and nothing may be written into it. */
export const IS_INSTALLED = import.meta.filename.endsWith(".js");

/** How to type the command. In a checkout, npx would build the package each time. */
export const COMMAND = IS_INSTALLED
  ? "npx mandate"
  : `node ${relative(".", join(PACKAGE, "bin/mandate.js"))}`;
