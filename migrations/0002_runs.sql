-- An index of each actor's threads. The conversations are in the Runtime.
CREATE TABLE threads (
  owner TEXT NOT NULL,
  id TEXT NOT NULL,
  metadata TEXT NOT NULL,
  resources TEXT NOT NULL,
  -- How its last run left it: idle, interrupted or error. It is busy while it has a pending run.
  outcome TEXT NOT NULL,
  -- Made for a run that named no thread.
  temporary INTEGER NOT NULL,
  created_at INTEGER NOT NULL,
  updated_at INTEGER NOT NULL,
  PRIMARY KEY (owner, id)
) STRICT;
CREATE INDEX threads_by_age ON threads (temporary, updated_at);

-- Who holds each run id. A row is `claimed` before its dispatch, and goes again if that is refused.
CREATE TABLE runs (
  id TEXT PRIMARY KEY,
  owner TEXT NOT NULL,
  thread_id TEXT NOT NULL,
  -- The thread that clients know. It differs for a job's runs, whose own thread is hidden.
  root_thread_id TEXT NOT NULL,
  job_id TEXT,
  agent TEXT NOT NULL,
  -- claimed, then pending until the run ends, then its last status.
  status TEXT NOT NULL,
  temporary INTEGER NOT NULL,
  -- What the protocol that started the run wants back with it.
  client TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  -- These three are set when the run ends.
  ended_at INTEGER,
  tokens INTEGER,
  error_code TEXT
) STRICT;
CREATE INDEX runs_by_thread ON runs (owner, root_thread_id, status);
CREATE INDEX runs_under_way ON runs (id) WHERE ended_at IS NULL;
CREATE INDEX runs_by_job_thread ON runs (owner, thread_id) WHERE job_id IS NOT NULL;

-- One row for each attempt at a run, so a refusal never replaces the record of an accepted one.
CREATE TABLE decisions (
  id TEXT PRIMARY KEY,
  run_id TEXT NOT NULL,
  owner TEXT NOT NULL,
  thread_id TEXT,
  agent TEXT NOT NULL,
  mode TEXT NOT NULL,
  -- issued, dispatched, accepted, joined or refused.
  outcome TEXT NOT NULL,
  -- Null when no decision was reached.
  decision TEXT,
  bundle TEXT,
  checks TEXT,
  error TEXT,
  created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX decisions_by_run ON decisions (run_id, owner);
CREATE INDEX decisions_by_owner ON decisions (owner, created_at);
CREATE INDEX decisions_by_age ON decisions (created_at);
CREATE INDEX decisions_by_tenant ON decisions (owner ->> 1, created_at, agent);
