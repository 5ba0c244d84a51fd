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
	summary BLOB
) STRICT;
CREATE INDEX sessions_due ON sessions (due) WHERE due IS NOT NULL;
CREATE INDEX roots ON sessions (id) WHERE parent = '';
CREATE INDEX roots_by_status ON sessions (status, id) WHERE parent = '';

-- These two keep their rowids. Without one the bytes would be part of the key,
-- and a search would load every large row that it passes.
CREATE TABLE events (
	log  INTEGER NOT NULL,
	seq  INTEGER NOT NULL,
	body BLOB,
	UNIQUE (log, seq)
) STRICT;
CREATE TABLE keyed (
	log   INTEGER NOT NULL,
	key   TEXT NOT NULL,
	value BLOB NOT NULL,
	UNIQUE (log, key)
) STRICT;
