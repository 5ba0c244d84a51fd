-- +goose Up
-- Rewriting a large table may outlast any limit that was set for ordinary queries.
SET LOCAL statement_timeout = 0;

-- A replica of release 0.1 that still runs names the old columns whenever it reads or
-- writes a head or renews its lease. The new names stop it from spoiling format 2, and
-- let its turns pass to the others.
ALTER TABLE steerway_sessions RENAME due TO due_at;
ALTER TABLE steerway_owners RENAME renewed TO renewed_at;
ALTER TABLE steerway_owners ADD agents text[]; -- NULL for an outside worker

ALTER TABLE steerway_sessions
	ADD wake_at timestamptz, -- NULL while no timer is set
	ADD rested timestamptz,
	ADD attention boolean NOT NULL DEFAULT false,
	ADD tenant text NOT NULL DEFAULT '',
	ADD title text NOT NULL DEFAULT '';

-- rested is updated, rounded down to a tenth of a second, while the session has no owner, and
-- NULL while it has one. An index on updated itself would keep every step of a turn, and every
-- message of a burst, from being a HOT update.
CREATE FUNCTION steerway_rested(owner text, updated timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE
	RETURN CASE owner WHEN '' THEN date_bin('100 ms', updated, 'epoch') END;

-- In format 1 the title is in the overview, and a waiting session has an open question.
-- A damaged overview must not keep the other sessions from being upgraded.
-- +goose StatementBegin
CREATE FUNCTION steerway_title_of(overview bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	RETURN coalesce(replace(replace(convert_from(overview, 'UTF8'), E'\\\\', E'\\u005c'), E'\\u0000', E'\\ufffd')::json ->> 'title', '');
EXCEPTION WHEN data_exception OR feature_not_supported THEN
	RETURN '';
END
$$;
-- +goose StatementEnd
DROP INDEX steerway_due;
UPDATE steerway_sessions SET attention = status = 'waiting', rested = steerway_rested(owner, updated), title = steerway_title_of(overview);
DROP FUNCTION steerway_title_of;

CREATE INDEX steerway_due ON steerway_sessions (owner, agent, tenant, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX steerway_waking ON steerway_sessions (wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX steerway_roots_by_recency ON steerway_sessions (rested DESC, id) WHERE parent = '';
CREATE INDEX steerway_roots_with_attention ON steerway_sessions (id) WHERE parent = '' AND attention;

-- A commit cannot give its changes their cursors: one with a lower number might become
-- visible later, behind a reader. So it leaves them in steerway_new_changes. Readers
-- move the committed ones to steerway_changes, and number them as they do.
--
-- No change is skipped, because the movers take turns by the lock on the one row of
-- steerway_change_range, and so cursors become visible in order and without gaps. A slow
-- commit only gets later cursors, and holds up nobody. Each session's changes stay in
-- order, because a commit draws its arrivals while it has the session locked: a mover
-- that sees a change also sees the session's earlier ones, with lower arrivals.
CREATE TABLE steerway_new_changes (
	arrival bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	created timestamptz NOT NULL DEFAULT now(),
	session text NOT NULL,
	data    bytea NOT NULL
);
CREATE TABLE steerway_changes (
	cursor  bigint PRIMARY KEY,
	created timestamptz NOT NULL,
	session text COLLATE "C" NOT NULL,
	data    bytea NOT NULL
);
-- The changes that are kept have cursors above expired, up to latest.
CREATE TABLE steerway_change_range (expired bigint NOT NULL, latest bigint NOT NULL, single boolean PRIMARY KEY CHECK (single));
INSERT INTO steerway_change_range VALUES (0, 0, true);

-- +goose StatementBegin
CREATE FUNCTION steerway_number_changes(most bigint, OUT first_cursor bigint, OUT last_cursor bigint, OUT added bigint)
LANGUAGE plpgsql AS $$
BEGIN
	added := 0;
	IF (SELECT min(arrival) FROM steerway_new_changes) IS NOT NULL THEN
		SELECT latest INTO last_cursor FROM steerway_change_range WHERE single FOR UPDATE;
		WITH moved AS (
			DELETE FROM steerway_new_changes
			WHERE arrival = ANY (ARRAY(SELECT arrival FROM steerway_new_changes ORDER BY arrival LIMIT most)) RETURNING *)
		INSERT INTO steerway_changes SELECT last_cursor + row_number() OVER (ORDER BY arrival), created, session, data FROM moved;
		GET DIAGNOSTICS added = ROW_COUNT;
		UPDATE steerway_change_range SET latest = latest + added WHERE single AND added > 0;
	END IF;
	SELECT expired, latest INTO first_cursor, last_cursor FROM steerway_change_range WHERE single;
END
$$;
-- +goose StatementEnd

-- This returns how many changes it erased.
-- +goose StatementBegin
CREATE FUNCTION steerway_expire_changes(age interval, most bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	after bigint;
	upto  bigint;
BEGIN
	SELECT expired, least(latest, expired + most) INTO after, upto FROM steerway_change_range WHERE single FOR UPDATE;
	upto := coalesce(
		(SELECT cursor - 1 FROM steerway_changes WHERE cursor > after AND cursor <= upto AND created > now() - age ORDER BY cursor LIMIT 1),
		upto);
	DELETE FROM steerway_changes WHERE cursor > after AND cursor <= upto;
	UPDATE steerway_change_range SET expired = upto WHERE single AND upto > after;
	RETURN upto - after;
END
$$;
-- +goose StatementEnd

CREATE TABLE steerway_cursors (
	reader bytea PRIMARY KEY, -- the SHA-256 of its name
	cursor bigint NOT NULL,
	owner  text NOT NULL DEFAULT '' -- the last to claim the reader
);

CREATE TABLE steerway_revocations (
	number bigint PRIMARY KEY, -- has no gaps
	name   bytea NOT NULL,
	prefix bytea NOT NULL,
	at     timestamptz NOT NULL
);

DROP FUNCTION steerway_commit;
-- The w_ arrays have an entry for each write, in order. A write names its
-- transaction, counted from 0, and its seq afterwards, or -1 to delete. Rows of
-- events (e_), values (v_) and changes (c_) name their transaction too. The function
-- returns the transactions that it applied.
-- +goose StatementBegin
CREATE FUNCTION steerway_commit(
	w_tx bigint[], w_id text[], w_log bigint[], w_expect bigint[], w_seq bigint[],
	w_agent text[], w_status text[], w_owner text[], w_due timestamptz[], w_updated timestamptz[], w_overview bytea[],
	w_wake_at timestamptz[], w_attention boolean[], w_tenant text[], w_title text[], w_parent text[],
	e_tx bigint[], e_log bigint[], e_after bigint[], e_events bytea[],
	v_tx bigint[], v_log bigint[], v_key bytea[], v_value bytea[],
	c_tx bigint[], c_session text[], c_data bytea[]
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
					w_owner[w], w_seq[w], w_due[w], w_updated[w], w_overview[w],
					w_wake_at[w], steerway_rested(w_owner[w], w_updated[w]), w_attention[w], w_tenant[w], w_title[w]);
			ELSE
				UPDATE steerway_sessions SET agent = w_agent[w], status = w_status[w], owner = w_owner[w],
					seq = w_seq[w], due_at = w_due[w], updated = w_updated[w], overview = w_overview[w],
					wake_at = w_wake_at[w], rested = steerway_rested(w_owner[w], w_updated[w]),
					attention = w_attention[w], tenant = w_tenant[w], title = w_title[w]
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
	IF cardinality(c_tx) > 0 THEN
		INSERT INTO steerway_new_changes (session, data)
			SELECT session, data FROM unnest(c_tx, c_session, c_data) WITH ORDINALITY c (tx, session, data, place)
			WHERE applied[tx + 1] ORDER BY place;
	END IF;
	IF cardinality(erased) > 0 THEN
		DELETE FROM steerway_events WHERE log = ANY (erased);
		DELETE FROM steerway_values WHERE log = ANY (erased);
	END IF;
	DELETE FROM steerway_trees WHERE root = ANY (roots) AND (SELECT id FROM steerway_sessions WHERE id = root) IS NULL;
END
$$;
-- +goose StatementEnd
