package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"

	"github.com/steerway/steerway/store"
)

// The first migration says why a log is a chain.
const (
	markEvery   = 32
	appendBytes = 16 << 10 // an append ends with the event that brings it to this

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

var errDamagedAppend = errors.New("a row of events is damaged; restore the database from a backup")

// split groups the events of one write into appends.
func split(events [][]byte) (appends [][][]byte) {
	start, size := 0, 0
	for i, event := range events {
		if size += len(event); size >= appendBytes || i+1-start == markEvery || i == len(events)-1 {
			appends = append(appends, events[start:i+1])
			start, size = i+1, 0
		}
	}
	return appends
}

// appendEvents adds the rows that the head's tail already counts on.
func (w *writer) appendEvents(ctx context.Context, write *store.Write) error {
	var previous any // nil takes the head's prior
	after := write.Expect
	for _, events := range split(write.Events) {
		w.packed = w.packed[:0]
		for _, event := range events {
			w.packed = append(binary.AppendUvarint(w.packed, uint64(len(event))), event...)
		}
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
	if cap(w.packed) > 4*appendBytes {
		w.packed = nil
	}
	return nil
}

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, log, after int64, limit, maxBytes int) ([][]byte, error) {
	p := &page{after: after, limit: limit, maxBytes: maxBytes}
	err := s.use(ctx, s.reading, func(ctx context.Context) error {
		for {
			reached := p.after
			err := eachRow(ctx, s.reader.events, []any{log, p.after}, p.add)
			if err != nil || p.full() || p.after == reached {
				return err
			}
		}
	})
	if err != nil {
		return nil, s.failed("read", err)
	}
	return p.events, nil
}

type page struct {
	after           int64
	limit, maxBytes int
	events          [][]byte
	bytes           int
}

func (p *page) full() bool {
	return len(p.events) > 0 && (len(p.events) >= p.limit || p.bytes >= p.maxBytes)
}

func (p *page) add(rows *sql.Rows) (more bool, err error) {
	var seq int64
	var packed []byte
	if err := rows.Scan(&seq, &packed); err != nil {
		return false, err
	}
	for len(packed) > 0 && !p.full() {
		size, n := binary.Uvarint(packed)
		if n <= 0 || size > uint64(len(packed)-n) {
			return false, errDamagedAppend
		}
		end := n + int(size)
		if seq++; seq > p.after {
			p.events, p.bytes, p.after = append(p.events, packed[n:end:end]), p.bytes+int(size), seq
		}
		packed = packed[end:]
	}
	return !p.full(), nil
}
