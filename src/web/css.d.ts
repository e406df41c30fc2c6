/**
 * `import "./a.css"` adds a sheet to the page's own, and
 * `import sheet from "./a.css" with { type: "text" }` gives its text, for a shadow root.
 */
declare module "*.css" {
  const text: string;
  export default text;
}
