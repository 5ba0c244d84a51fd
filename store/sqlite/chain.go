package sqlite

import (
	"context"
	"database/sql"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/packed"
)

// The first migration says why a log is a chain.
const (
	markEvery = packed.RowEvents

	// chainAfter gives the ids of the appends from the one that holds the event
	// after ?2 up to the next mark, or else up to the tail.
	chainAfter = `WITH RECURSIVE chain (id, previous, after) AS (
			SELECT id, previous, after FROM appends WHERE id = coalesce(
				(SELECT append FROM marks WHERE log = ?1 AND seq > ?2 ORDER BY seq LIMIT 1),
				(SELECT tail FROM sessions WHERE log = ?1 AND seq > ?2))
			UNION ALL
			SELECT a.id, a.previous, a.after FROM chain JOIN appends a ON a.id = chain.previous WHERE chain.after > ?2)
		SELECT id FROM chain`
	// Ids grow along a chain, so this streams its rows with no sort.
	eventsAfter = "SELECT after, events FROM appends WHERE id IN (" + chainAfter + ") ORDER BY id"
)

// appendEvents adds the rows that the head's tail already counts on.
func (w *writer) appendEvents(ctx context.Context, write *store.Write) error {
	var previous any // nil takes the head's prior
	after := write.Expect
	for _, events := range packed.Split(write.Events) {
		w.packed = packed.Append(w.packed[:0], events)
		w.lastAppend++
		if _, err := w.insertAppend.ExecContext(ctx, w.lastAppend, previous, write.Head.Log, after, w.packed); err != nil {
			return err
		}
		last := after + int64(len(events))
		if last/markEvery > after/markEvery {
			if _, err := w.mark.ExecContext(ctx, write.Head.Log, last, w.lastAppend); err != nil {
				return err
			}
		}
		previous, after = w.lastAppend, last
	}
	if cap(w.packed) > 4*packed.RowBytes {
		w.packed = nil
	}
	return nil
}

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, log, after int64, limit, maxBytes int) ([][]byte, error) {
	p := &packed.Page{After: after, Limit: limit, MaxBytes: maxBytes}
	add := func(rows *sql.Rows) (more bool, err error) {
		var seq int64
		var row []byte
		if err = rows.Scan(&seq, &row); err == nil {
			err = p.Add(seq, row)
		}
		return !p.Full(), err
	}
	err := s.use(ctx, s.reading, func(ctx context.Context) error {
		for {
			reached := p.After
			err := eachRow(ctx, s.reader.events, []any{log, p.After}, add)
			if err != nil || p.Full() || p.After == reached {
				return err
			}
		}
	})
	if err != nil {
		return nil, s.failed("read", err)
	}
	return p.Events, nil
}
