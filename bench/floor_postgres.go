package main

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/jackc/pgx/v5"
)

// A commit is one prepared statement, and so one round trip.
const (
	appendOne = `WITH moved AS (UPDATE steerway_sessions SET seq = seq + 1 WHERE log = $1 AND seq = $2 RETURNING log, seq)
		INSERT INTO steerway_events SELECT log, seq - 1, $3 FROM moved`
	appendMany = `WITH moved AS (
			UPDATE steerway_sessions s SET seq = s.seq + 1
			FROM unnest($1::bigint[], $2::bigint[], $3::bytea[]) a (log, seq, data)
			WHERE s.log = a.log AND s.seq = a.seq RETURNING s.log, a.seq, a.data)
		INSERT INTO steerway_events SELECT * FROM moved`
	// These keep one plan, which looks each session up in the index.
	floorPlanner = `SET plan_cache_mode = force_generic_plan; SET jit = off;
		SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off`
)

type postgresFloor struct {
	conn       *pgx.Conn
	logs, seqs []int64
	events     [][]byte
}

func openPostgresFloor(ctx context.Context, url string) (floorWriter, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, floorPlanner); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return &postgresFloor{conn: conn}, nil
}

func (w *postgresFloor) create(ctx context.Context, id string, log int64) error {
	_, err := w.conn.Exec(ctx, `INSERT INTO steerway_sessions (id, log, parent, agent, status, owner, seq, updated)
		VALUES ($1, $2, '', '', 'idle', '', 0, now())`, id, log)
	return err
}

func (w *postgresFloor) commit(appends []floorAppend) error {
	w.logs, w.seqs, w.events = w.logs[:0], w.seqs[:0], w.events[:0]
	for _, a := range appends {
		w.logs, w.seqs, w.events = append(w.logs, a.session.log), append(w.seqs, a.session.seq), append(w.events, append(binary.AppendUvarint(nil, uint64(len(a.event))), a.event...))
	}
	query, args := appendMany, []any{w.logs, w.seqs, w.events}
	if len(appends) == 1 {
		query, args = appendOne, []any{w.logs[0], w.seqs[0], w.events[0]}
	}
	tag, err := w.conn.Exec(context.Background(), query, args...)
	if err == nil && tag.RowsAffected() != int64(len(appends)) {
		err = errFloorConflict
	}
	return err
}

func (w *postgresFloor) close() error { return w.conn.Close(context.Background()) }
