import { expect, it } from "vitest";
import { assertFits } from "./database.ts";

it("refuses a row of more than 2 MB, counted in bytes over all its columns", () => {
  expect(() => assertFits(["x".repeat(2_000_000), 1, null])).not.toThrow();
  expect(() => assertFits(["x".repeat(2_000_000), "x"])).toThrow("2 MB");
  expect(() => assertFits(["€".repeat(700_000)])).toThrow("2100000 bytes");
});
