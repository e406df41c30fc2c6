-- An index of what paused calls wait for. The Runtime holds the questions and judges the answers.
-- A closed row stays for a while, so that a report which comes twice cannot open it again.
CREATE TABLE questions (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  owner TEXT NOT NULL,
  tenant TEXT,
  thread_id TEXT NOT NULL,
  root_thread_id TEXT NOT NULL,
  job_id TEXT,
  run_id TEXT NOT NULL,
  kind TEXT NOT NULL,
  agent TEXT NOT NULL,
  tool TEXT NOT NULL,
  -- The role whose members answer. Without one, the owner does.
  role TEXT,
  -- The arguments, or the text of the question. Null once closed, and when too large to list.
  details TEXT,
  created_at INTEGER NOT NULL,
  expires_at INTEGER,
  closed_at INTEGER
) STRICT;
CREATE INDEX questions_by_thread ON questions (owner, root_thread_id);
CREATE INDEX questions_by_role ON questions (tenant, role) WHERE closed_at IS NULL;
CREATE INDEX questions_by_age ON questions (closed_at) WHERE closed_at IS NOT NULL;

-- The callback URLs that were handed out, by the hash of their token.
CREATE TABLE callbacks (
  hash TEXT PRIMARY KEY,
  owner TEXT NOT NULL,
  thread_id TEXT NOT NULL,
  run_id TEXT NOT NULL,
  question_id TEXT NOT NULL,
  created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX callbacks_by_run ON callbacks (owner, run_id);
CREATE INDEX callbacks_by_age ON callbacks (created_at);

-- One row: the origin at which an admin last saved records.
CREATE TABLE deployment (origin TEXT) STRICT;
INSERT INTO deployment VALUES (NULL);

-- What ended runs have used. A run id is free again once its thread is deleted, so it is no key.
CREATE TABLE usage (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  report_id TEXT NOT NULL,
  run_id TEXT NOT NULL,
  owner TEXT NOT NULL,
  tenant TEXT,
  day TEXT NOT NULL,
  agent TEXT NOT NULL,
  model TEXT NOT NULL,
  calls INTEGER NOT NULL,
  input_tokens INTEGER NOT NULL,
  output_tokens INTEGER NOT NULL,
  estimated INTEGER NOT NULL,
  UNIQUE (run_id, report_id, agent, model)
) STRICT;
CREATE INDEX usage_by_day ON usage (day);
CREATE INDEX usage_by_tenant ON usage (tenant, day);
CREATE INDEX usage_by_owner ON usage (owner, day);

-- Running totals of `usage`, so that a budget is checked with a few reads by key.
CREATE TABLE spending (
  -- Empty for an actor without a tenant.
  tenant TEXT NOT NULL,
  -- Empty in the total of a whole tenant.
  owner TEXT NOT NULL,
  -- A UTC month or day: 2026-12 or 2026-12-30.
  period TEXT NOT NULL,
  tokens INTEGER NOT NULL,
  PRIMARY KEY (tenant, owner, period)
) STRICT, WITHOUT ROWID;

-- What each live run had used when it last renewed its lease.
CREATE TABLE live_usage (
  run_id TEXT PRIMARY KEY,
  owner TEXT NOT NULL,
  tenant TEXT,
  tokens INTEGER NOT NULL
) STRICT;
CREATE INDEX live_usage_by_owner ON live_usage (owner);
CREATE INDEX live_usage_by_tenant ON live_usage (tenant);

-- The turns that each actor started in the last minute. Deleting a thread gives none back.
CREATE TABLE starts (
  owner TEXT NOT NULL,
  run_id TEXT NOT NULL,
  at INTEGER NOT NULL,
  PRIMARY KEY (owner, at, run_id)
) STRICT, WITHOUT ROWID;

-- The outbox of webhooks. A settled row stays for a while, so that no event is queued twice.
CREATE TABLE deliveries (
  event_id TEXT NOT NULL,
  webhook TEXT NOT NULL,
  owner TEXT NOT NULL,
  body TEXT NOT NULL,
  rounds INTEGER NOT NULL,
  -- Null once it is delivered or given up.
  due_at INTEGER,
  created_at INTEGER NOT NULL,
  PRIMARY KEY (event_id, webhook)
) STRICT;
CREATE INDEX deliveries_due ON deliveries (webhook, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deliveries_by_owner ON deliveries (owner);
CREATE INDEX deliveries_by_age ON deliveries (created_at);
