-- +goose Up
ALTER TABLE sessions ADD wake_at INTEGER; -- NULL while no timer is set
ALTER TABLE sessions ADD attention INTEGER NOT NULL DEFAULT 0;
-- rested is updated, rounded down to a tenth of a second, while the session has no owner,
-- and NULL while it has one. An index on updated itself would be written at every step of a
-- turn, and for every message of a burst.
ALTER TABLE sessions ADD rested INTEGER;
ALTER TABLE sessions ADD tenant TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD title TEXT NOT NULL DEFAULT '';

-- In format 1 the title is in the overview, and a waiting session has an open question.
UPDATE sessions SET attention = status = 'waiting', rested = iif(owner = '', updated - updated % 100000, NULL),
	title = CASE WHEN json_valid(CAST(overview AS TEXT))
		THEN coalesce(replace(replace(CAST(overview AS TEXT), '\\', '\u005c'), '\u0000', '\ufffd') ->> 'title', '')
		ELSE '' END;

DROP INDEX sessions_due;
CREATE INDEX sessions_due ON sessions (owner, agent, tenant, due) WHERE due IS NOT NULL;
CREATE INDEX sessions_waking ON sessions (wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX roots_by_recency ON sessions (rested DESC, id) WHERE parent = '';
CREATE INDEX roots_with_attention ON sessions (id) WHERE parent = '' AND attention;

CREATE TABLE changes (
	cursor  INTEGER PRIMARY KEY, -- has no gaps
	created INTEGER NOT NULL,
	session TEXT NOT NULL,
	data    BLOB NOT NULL
) STRICT;
-- This has one row, so that cursors go on from there when every change has expired.
CREATE TABLE expired_changes (count INTEGER NOT NULL) STRICT;
INSERT INTO expired_changes VALUES (0);
CREATE TABLE cursors (
	reader TEXT PRIMARY KEY,
	cursor INTEGER NOT NULL,
	owner  TEXT NOT NULL DEFAULT '' -- the last to claim the reader
) STRICT, WITHOUT ROWID;

CREATE TABLE revocations (
	number INTEGER PRIMARY KEY, -- has no gaps
	name   TEXT NOT NULL,
	prefix TEXT NOT NULL,
	at     INTEGER NOT NULL
) STRICT;
