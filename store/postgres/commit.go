package postgres

import (
	"context"
	"crypto/sha256"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/writes"
)

const commitBatch = "SELECT steerway_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)"

// Commit implements [store.Store]. All of txs are one statement, so they share a
// round trip and a sync of the disk, and the database never waits for this process
// between taking their locks and applying them. It commits with synchronous_commit
// at least on, whatever the database's default.
func (s *Store) Commit(ctx context.Context, txs [][]store.Write) (refused []error, err error) {
	if err := writes.Validate(txs); err != nil {
		return nil, s.failed("write to", err)
	}
	b := batch{txEnds: make([]int, 0, len(txs))}
	for _, tx := range txs {
		b.add(tx)
	}
	var applied []bool
	err = s.use(ctx, s.pool, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, commitBatch, b.txEnds,
			b.id, b.log, b.expect, b.events, b.delete, b.parent, b.agent, b.status, b.owner, b.due, b.updated, b.summary,
			b.event.tx, b.event.log, b.event.seq, b.event.data,
			b.value.tx, b.value.log, b.value.key, b.value.data).Scan(&applied)
	})
	if err != nil {
		return nil, s.failed("write to", err)
	}
	refused = make([]error, len(txs))
	for i := range refused {
		if !applied[i] {
			refused[i] = store.ErrConflict
		}
	}
	return refused, nil
}

// batch holds the arguments of steerway_commit, which the first migration explains.
type batch struct {
	txEnds, events                   []int
	id, parent, agent, status, owner []string
	log, expect                      []int64
	delete                           []bool
	due, updated                     []pgtype.Timestamptz
	summary                          [][]byte

	event struct {
		tx       []int
		log, seq []int64
		data     [][]byte
	}
	value struct {
		tx        []int
		log       []int64
		key, data [][]byte
	}
}

func (b *batch) add(tx []store.Write) {
	number := len(b.txEnds) + 1
	for _, w := range tx {
		h, e, v := &w.Head, &b.event, &b.value
		b.id, b.log, b.expect = append(b.id, h.ID), append(b.log, h.Log), append(b.expect, w.Expect)
		b.events, b.delete = append(b.events, len(w.Events)), append(b.delete, w.Delete)
		b.parent, b.agent = append(b.parent, h.Parent), append(b.agent, h.Agent)
		b.status, b.owner, b.summary = append(b.status, h.Status), append(b.owner, h.Owner), append(b.summary, h.Summary)
		b.due = append(b.due, pgtype.Timestamptz{Time: h.Due, Valid: !h.Due.IsZero()})
		b.updated = append(b.updated, pgtype.Timestamptz{Time: h.Updated, Valid: true})
		for i, data := range w.Events {
			e.tx, e.log, e.seq, e.data = append(e.tx, number), append(e.log, h.Log), append(e.seq, w.Expect+int64(i)+1), append(e.data, data)
		}
		for key, data := range w.Put {
			v.tx, v.log, v.key, v.data = append(v.tx, number), append(v.log, h.Log), append(v.key, digest(key)), append(v.data, data)
		}
	}
	b.txEnds = append(b.txEnds, len(b.id))
}

func digest(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}
