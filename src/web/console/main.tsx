import { render } from "preact";
import "../tokens.css";

render(
  <main>
    <h1>Mandate</h1>
  </main>,
  document.body,
);
