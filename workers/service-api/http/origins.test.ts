import { expect, it } from "vitest";
import { allowsOrigin } from "./origins.ts";

it.each([
  [undefined, "https://app.example.com", false],
  ["", "http://localhost:3000", false],
  ["https://app.example.com", "https://app.example.com", true],
  ["https://a.example, HTTPS://App.Example.com:443/", "https://app.example.com", true],
  [["https://a.example", "app.example.com"], "https://app.example.com", true],
  ["app.example.com", "http://app.example.com", false],
  ["https://app.example.com", "https://app.example.com:8443", false],
  ["https://app.example.com", "https://app.example.com.other.example", false],
  ["https://*.example.com", "https://acme.eu.example.com", true],
  ["https://*.example.com", "https://example.com", false],
  ["https://*.example.com", "https://notexample.com", false],
  ["capacitor://localhost", "capacitor://localhost", true],
  ["*", "https://any.example", true],
  ["*", "null", false],
])("CORS_ORIGINS %j lets %s in: %s", (CORS_ORIGINS, origin, allowed) => {
  expect(allowsOrigin({ CORS_ORIGINS }, origin)).toBe(allowed);
});

it("lets in loopback pages, and no others, in local development", () => {
  const origins = ["http://localhost:5173", "http://127.0.0.1:3000", "http://localhost.example"];
  const verdicts = origins.map((origin) => allowsOrigin({ ALLOW_LOOPBACK: "true" }, origin));
  expect(verdicts).toEqual([true, true, false]);
});
