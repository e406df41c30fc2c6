-- One row. Every save and every revoked key moves the revision on.
CREATE TABLE catalog (revision INTEGER NOT NULL) STRICT;
INSERT INTO catalog VALUES (0);

CREATE TABLE records (
  ref TEXT PRIMARY KEY,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  -- The versions that each run mode uses. They are equal unless there is a draft.
  live INTEGER,
  draft INTEGER NOT NULL,
  attributes TEXT NOT NULL,
  -- The catalog's revision at the record's last change: its ETag.
  revision INTEGER NOT NULL,
  updated_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX records_by_kind ON records (kind, name);

CREATE TABLE versions (
  ref TEXT NOT NULL,
  version INTEGER NOT NULL,
  definition TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  PRIMARY KEY (ref, version)
) STRICT;

-- What a record needs in each run mode: another record, or a label that it discovers agents by.
CREATE TABLE links (
  ref TEXT NOT NULL,
  mode TEXT NOT NULL,
  target TEXT NOT NULL,
  PRIMARY KEY (ref, mode, target)
) STRICT, WITHOUT ROWID;
CREATE INDEX links_by_target ON links (target);

-- What a record is found by: a role by its members, a policy by its patterns, an agent by its attributes.
CREATE TABLE labels (
  label TEXT NOT NULL,
  ref TEXT NOT NULL,
  PRIMARY KEY (label, ref)
) STRICT, WITHOUT ROWID;
CREATE INDEX labels_by_ref ON labels (ref);

CREATE TABLE secrets (
  name TEXT PRIMARY KEY,
  sealed TEXT NOT NULL,
  origins TEXT NOT NULL,
  -- Later than `updated_at` once the same value has been sealed to a new key.
  sealed_at INTEGER NOT NULL,
  updated_at INTEGER NOT NULL
) STRICT;

CREATE TABLE api_keys (
  id TEXT PRIMARY KEY,
  hash TEXT NOT NULL UNIQUE,
  name TEXT,
  actions TEXT NOT NULL,
  tenant TEXT,
  created_at INTEGER NOT NULL,
  revoked_at INTEGER
) STRICT;

CREATE TABLE audit (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  at INTEGER NOT NULL,
  event TEXT NOT NULL,
  -- Who acted. All three are null when Mandate did.
  actor_issuer TEXT,
  actor_tenant TEXT,
  actor_subject TEXT,
  -- The tenant that the event concerns, whose keys may read the row.
  tenant TEXT,
  target TEXT,
  run_id TEXT,
  details TEXT NOT NULL,
  -- Fixed when the row is written, so that lowering `audit_days` cannot wipe the log.
  keep_until INTEGER NOT NULL
) STRICT;
CREATE INDEX audit_by_tenant ON audit (tenant);
CREATE INDEX audit_by_subject ON audit (actor_subject);
CREATE INDEX audit_by_run ON audit (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX audit_by_expiry ON audit (keep_until);

-- Makes a repeated write harmless, and disarms INSERT OR REPLACE, which fires no delete trigger.
CREATE TRIGGER audit_is_written_once BEFORE INSERT ON audit
WHEN EXISTS (SELECT 1 FROM audit WHERE id = NEW.id OR seq = NEW.seq)
BEGIN
  SELECT RAISE(IGNORE);
END;

CREATE TRIGGER audit_is_never_changed BEFORE UPDATE ON audit
BEGIN
  SELECT RAISE(ABORT, 'The audit log is append-only');
END;

CREATE TRIGGER audit_is_kept BEFORE DELETE ON audit
WHEN OLD.keep_until > unixepoch('subsec') * 1000
BEGIN
  SELECT RAISE(ABORT, 'The audit log is append-only');
END;

-- Actors who are kept out: until they are reinstated, or for as long as their erasure takes.
CREATE TABLE restraints (
  -- [issuer, tenant, subject]. A whole tenant has a null subject, and a null issuer for all of them.
  scope TEXT NOT NULL,
  -- suspend or erase.
  action TEXT NOT NULL,
  -- The last thread that was dealt with, as [owner, id]. Null once none is left.
  progress TEXT,
  created_at INTEGER NOT NULL,
  PRIMARY KEY (scope, action)
) STRICT, WITHOUT ROWID;
