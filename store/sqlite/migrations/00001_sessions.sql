-- +goose Up
CREATE TABLE sessions (
	log     INTEGER PRIMARY KEY,
	id      TEXT NOT NULL UNIQUE,
	parent  TEXT NOT NULL,
	agent   TEXT NOT NULL,
	status  TEXT NOT NULL,
	owner   TEXT NOT NULL,
	seq     INTEGER NOT NULL,
	due     INTEGER, -- microseconds since 1970, like updated; NULL while nothing is due
	updated INTEGER NOT NULL,
	overview BLOB,
	tail    INTEGER NOT NULL, -- the latest row of appends
	prior   INTEGER NOT NULL  -- the tail before the latest commit
) STRICT;
CREATE INDEX sessions_due ON sessions (due) WHERE due IS NOT NULL;
CREATE INDEX roots ON sessions (id) WHERE parent = '';
CREATE INDEX roots_by_status ON sessions (status, id) WHERE parent = '';

-- A log is a chain of appends, each pointing to the one before. An index on
-- (log, seq) would make a group commit write a page for each of its sessions;
-- this way they share the last few pages of one table.
CREATE TABLE appends (
	id       INTEGER PRIMARY KEY,
	previous INTEGER NOT NULL, -- 0 for a log's first
	after    INTEGER NOT NULL, -- the seq before its first event
	events   BLOB NOT NULL     -- each behind its length, as an unsigned varint
) STRICT;
-- Marks lead into the chains, about every 32 events.
CREATE TABLE marks (
	log    INTEGER NOT NULL,
	seq    INTEGER NOT NULL, -- that of the append's last event
	append INTEGER NOT NULL,
	PRIMARY KEY (log, seq)
) STRICT, WITHOUT ROWID;

-- This keeps its rowid. Without one the bytes would be part of the key, and a
-- search would load every large row that it passes.
CREATE TABLE keyed (
	log   INTEGER NOT NULL,
	key   TEXT NOT NULL,
	value BLOB NOT NULL,
	UNIQUE (log, key)
) STRICT;
