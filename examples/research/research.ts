import type { Example } from "../example.ts";
import { library } from "./library.ts";
import { researchRules } from "./rules.ts";

export const research: Example = {
  name: "research",
  request: "Write a report on customer churn.",
  placeholder: "https://library.example.com",
  api: library,
  rules: researchRules,
};
