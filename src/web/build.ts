import { join } from "node:path";
import { build } from "esbuild";

/** Writes the static assets of the Service API into `folder`: `/embed.js` and `/console/`. */
export async function buildWeb(folder: string): Promise<void> {
  await build({
    absWorkingDir: import.meta.dirname,
    entryPoints: [
      { in: "embed.ts", out: "embed" },
      { in: "console/main.tsx", out: "console/main" },
      { in: "console/index.html", out: "console/index" },
      { in: "_headers", out: "_headers" },
    ],
    loader: { ".html": "copy", "": "copy", ".svg": "dataurl" },
    outdir: folder,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    jsx: "automatic",
    jsxImportSource: "preact",
  });
}

// The build command of wrangler.toml.
if (import.meta.main) await buildWeb(join(import.meta.dirname, "../../dist/web"));
