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
