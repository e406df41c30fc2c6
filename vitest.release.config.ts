import { defineConfig } from "vitest/config";

/** For .ci/run: checks that install packages or start wrangler, too slow for every `npm test`. */
export default defineConfig({
  test: {
    include: ["test/release/*.check.ts"],
    maxWorkers: 2,
    testTimeout: 180_000,
    hookTimeout: 400_000,
    expect: { poll: { timeout: 120_000, interval: 200 } },
    env: {
      WRANGLER_SEND_METRICS: "false",
      WRANGLER_SEND_ERROR_REPORTS: "false",
      WRANGLER_HIDE_BANNER: "true",
      WRANGLER_WRITE_LOGS: "false",
      CLOUDFLARE_CF_FETCH_ENABLED: "false",
    },
  },
});
