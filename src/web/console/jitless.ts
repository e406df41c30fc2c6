import { z } from "zod";

// Before any schema is built, or zod tries `new Function`, which the console's CSP reports.
z.config({ jitless: true });
