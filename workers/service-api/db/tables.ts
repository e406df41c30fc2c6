import type { RunMode } from "../../../src/shared/bundle.ts";

/** JSON in a TEXT column. */
type Json = string;

/** The tables in migrations/. Times are milliseconds since the epoch. */
export interface Tables {
  catalog: { revision: number };
  records: {
    ref: string;
    kind: string;
    name: string;
    live: number | null;
    draft: number;
    attributes: Json;
    revision: number;
    updated_at: number;
  };
  versions: { ref: string; version: number; definition: Json; created_at: number };
  links: { ref: string; mode: RunMode; target: string };
  labels: { label: string; ref: string };
  secrets: { name: string; sealed: string; origins: Json; updated_at: number };
  api_keys: {
    id: string;
    hash: string;
    name: string | null;
    actions: Json;
    tenant: string | null;
    created_at: number;
    revoked_at: number | null;
  };
}
