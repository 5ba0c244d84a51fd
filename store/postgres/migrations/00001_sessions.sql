-- +goose Up
CREATE TABLE steerway_sessions (
	id      text COLLATE "C" PRIMARY KEY,
	log     bigint NOT NULL UNIQUE,
	parent  text NOT NULL,
	agent   text NOT NULL,
	status  text NOT NULL,
	owner   text NOT NULL,
	seq     bigint NOT NULL,
	due     timestamptz, -- NULL while nothing is due
	updated timestamptz NOT NULL,
	overview bytea
) WITH (fillfactor = 70); -- room to update a head within its page
CREATE INDEX steerway_due ON steerway_sessions (due) WHERE due IS NOT NULL;
CREATE INDEX steerway_roots_by_status ON steerway_sessions (status, id) WHERE parent = '';

CREATE TABLE steerway_events (
	log    bigint NOT NULL,
	after  bigint NOT NULL, -- the seq before the row's first event
	events bytea NOT NULL,  -- each behind its length, as an unsigned varint
	PRIMARY KEY (log, after)
);

CREATE TABLE steerway_values (
	log   bigint NOT NULL,
	key   bytea NOT NULL, -- its SHA-256, since an index entry has a size limit
	value bytea NOT NULL,
	PRIMARY KEY (log, key)
);
-- Snapshots are soon replaced, and images are compressed already.
ALTER TABLE steerway_values ALTER value SET STORAGE EXTERNAL;

CREATE TABLE steerway_owners (
	owner   text PRIMARY KEY,
	renewed timestamptz NOT NULL,
	ttl     interval NOT NULL
);
-- Nobody could renew while the database was down, so after a restart each owner
-- gets its ttl again.
CREATE VIEW steerway_live_owners AS
	SELECT owner FROM steerway_owners WHERE greatest(renewed, pg_postmaster_start_time()) + ttl > now();

-- A writer locks the row of a session's root. Unlike a lock on the session, that
-- also covers one that does not exist yet, and the descendants of a deleted one.
CREATE TABLE steerway_trees (root text COLLATE "C" PRIMARY KEY);

-- The w_ arrays have an entry for each write, in order. A write names its
-- transaction, counted from 0, and its seq afterwards, or -1 to delete. Rows of
-- events (e_) and values (v_) name their transaction too. It returns those applied.
-- +goose StatementBegin
CREATE FUNCTION steerway_commit(
	w_tx bigint[], w_id text[], w_log bigint[], w_expect bigint[], w_seq bigint[],
	w_agent text[], w_status text[], w_owner text[], w_due timestamptz[], w_updated timestamptz[], w_overview bytea[], w_parent text[],
	e_tx bigint[], e_log bigint[], e_after bigint[], e_events bytea[],
	v_tx bigint[], v_log bigint[], v_key bytea[], v_value bytea[]
) RETURNS SETOF bigint LANGUAGE plpgsql SET lock_timeout = '10s'
AS $$
DECLARE
	roots    text[] := ARRAY(SELECT DISTINCT split_part(id, '~', 1) FROM unnest(w_id) id);
	applied  boolean[] := '{}';
	erased   bigint[] := '{}';
	tx_start int := 1;
	holds    boolean;
BEGIN
	IF current_setting('transaction_isolation') <> 'read committed' OR current_setting('plan_cache_mode') <> 'force_generic_plan' THEN
		RAISE 'the connection has lost its settings; connect directly, or through a pooler in session mode';
	END IF;

	-- This locks each row that it does not insert. All writers go in one order,
	-- so they cannot deadlock.
	INSERT INTO steerway_trees SELECT r FROM unnest(roots) r ORDER BY r COLLATE "C"
		ON CONFLICT (root) DO UPDATE SET root = excluded.root WHERE false;
	-- A plain append locks only the head of its root.
	PERFORM FROM steerway_sessions WHERE id = ANY (roots) ORDER BY id FOR NO KEY UPDATE;

	FOR tx_end IN 1..cardinality(w_tx) LOOP
		CONTINUE WHEN w_tx[tx_end + 1] = w_tx[tx_end];
		holds := true;
		FOR w IN tx_start..tx_end LOOP
			holds := holds AND coalesce(
				(SELECT seq = w_expect[w] AND log = w_log[w] FROM steerway_sessions WHERE id = w_id[w]),
				w_expect[w] = 0);
		END LOOP;
		applied := applied || holds;
		IF holds THEN
			RETURN NEXT w_tx[tx_end];
		END IF;

		FOR w IN tx_start..tx_end LOOP
			CONTINUE WHEN NOT holds OR w_seq[w] <= w_expect[w];
			IF w_expect[w] = 0 THEN
				INSERT INTO steerway_sessions VALUES (w_id[w], w_log[w], w_parent[w], w_agent[w], w_status[w],
					w_owner[w], w_seq[w], w_due[w], w_updated[w], w_overview[w]);
			ELSE
				UPDATE steerway_sessions SET agent = w_agent[w], status = w_status[w], owner = w_owner[w],
					seq = w_seq[w], due = w_due[w], updated = w_updated[w], overview = w_overview[w]
					WHERE id = w_id[w];
			END IF;
		END LOOP;

		-- Last, so that they take along what the transaction wrote to descendants.
		FOR w IN tx_start..tx_end LOOP
			CONTINUE WHEN NOT holds OR w_seq[w] >= 0;
			WITH gone AS (
				DELETE FROM steerway_sessions
				WHERE id = w_id[w] OR id > w_id[w] || '~' AND id < w_id[w] || chr(ascii('~') + 1)
				RETURNING log)
			SELECT erased || array_agg(log) INTO erased FROM gone;
		END LOOP;
		tx_start := tx_end + 1;
	END LOOP;

	INSERT INTO steerway_events
		SELECT log, after, events FROM unnest(e_tx, e_log, e_after, e_events) e (tx, log, after, events) WHERE applied[tx + 1];
	IF cardinality(v_tx) > 0 THEN
		INSERT INTO steerway_values
			SELECT DISTINCT ON (log, key) log, key, value FROM unnest(v_tx, v_log, v_key, v_value) v (tx, log, key, value)
			WHERE applied[tx + 1] ORDER BY log, key, tx DESC
			ON CONFLICT (log, key) DO UPDATE SET value = excluded.value;
	END IF;
	IF cardinality(erased) > 0 THEN
		DELETE FROM steerway_events WHERE log = ANY (erased);
		DELETE FROM steerway_values WHERE log = ANY (erased);
	END IF;
	DELETE FROM steerway_trees WHERE root = ANY (roots) AND (SELECT id FROM steerway_sessions WHERE id = root) IS NULL;
END
$$;
-- +goose StatementEnd
