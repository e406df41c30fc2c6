import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineProject } from "vitest/config";

/** For tests that must themselves run inside workerd. */
export default defineProject({
  plugins: [
    cloudflareTest({
      main: "test/support/thread-worker.ts",
      miniflare: {
        compatibilityDate: "2026-11-17",
        compatibilityFlags: ["nodejs_compat"],
        durableObjects: { THREADS: { className: "ThreadObject", useSQLite: true } },
      },
    }),
  ],
  test: {
    name: "workerd",
    include: ["test/*.workerd.ts"],
    maxWorkers: 2,
    // LangGraph's validation suite expects them.
    globals: true,
    testTimeout: 60_000,
    hookTimeout: 120_000,
    deps: {
      optimizer: {
        ssr: {
          enabled: true,
          include: [
            "@langchain/langgraph-checkpoint",
            "@langchain/langgraph-checkpoint-validation",
            "zod",
          ],
        },
      },
    },
  },
});
