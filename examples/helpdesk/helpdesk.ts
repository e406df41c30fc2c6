import type { Example } from "../example.ts";
import { helpdeskRules } from "./rules.ts";
import { shop } from "./shop.ts";
import { storefront } from "./storefront.ts";

export const helpdesk: Example = {
  name: "helpdesk",
  request: "Write a report on my recent orders.",
  placeholder: "https://shop.example.com",
  api: shop,
  pages: storefront,
  rules: helpdeskRules,
};
