package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/packed"
	"github.com/steerway/steerway/store/internal/search"
	"github.com/steerway/steerway/store/internal/writes"
)

const commitAny = `SELECT * FROM steerway_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16,
	$17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27)`

// Commit implements [store.Store]. All of txs are one statement, so they share a
// round trip and a sync of the disk, and the database never waits for this process
// between taking their locks and applying them. It commits with synchronous_commit
// at least on, whatever the database's default.
func (s *Store) Commit(ctx context.Context, txs [][]store.Write) (refused []error, err error) {
	if err := writes.Validate(txs); err != nil {
		return nil, s.failed("write to", err)
	}
	b := newBatch()
	defer b.release()
	sql, columns := b.plain(txs)
	if sql == "" {
		sql, columns = commitAny, b.any(txs)
	}
	refused = make([]error, len(txs))
	for i := range refused {
		refused[i] = store.ErrConflict
	}
	err = s.use(ctx, s.pool, func(conn *pgx.Conn) error {
		statement, err := conn.Prepare(ctx, sql, sql) // once for each connection
		if err != nil {
			return err
		}
		params, inBinary := make([][]byte, len(columns)), []int16{pgtype.BinaryFormatCode}
		for i, c := range columns {
			params[i] = c.as(statement.ParamOIDs[i])
		}
		end, err := conn.Prepare(ctx, s.endWrite, s.endWrite)
		if err != nil {
			return err
		}
		var transaction pgconn.Batch
		transaction.ExecPrepared(statement.Name, params, inBinary, inBinary)
		transaction.ExecPrepared(end.Name, nil, nil, inBinary)
		results := conn.PgConn().ExecBatch(ctx, &transaction)
		readRows(results, func(tx []byte) { refused[binary.BigEndian.Uint64(tx)] = nil })
		readRows(results, func(replicated []byte) { s.server.replicated.Store(replicated[0] == 1) })
		return results.Close()
	})
	// A commit that applied nothing has not shown that a write works.
	if err != nil || slices.Contains(refused, nil) {
		err = s.health.record(err)
	}
	if err != nil {
		return nil, s.failed("write to", err)
	}
	return refused, nil
}

// readRows passes on the first column of the next statement's rows.
func readRows(results *pgconn.MultiResultReader, read func([]byte)) {
	if !results.NextResult() {
		return
	}
	rows := results.ResultReader()
	for rows.NextRow() {
		read(rows.Values()[0])
	}
	_, _ = rows.Close() // results keeps the error
}

// batch holds the arguments of steerway_commit, which the second migration explains.
// Every statement answers with the numbers of the transactions that it applied.
type batch struct {
	tx, id, log, expect, seq, agent, status, owner, due, updated, overview column
	wakeAt, attention, tenant, title, parent                               column
	changeTx, changeSession, change                                        column
	rowTx, rowLog, rowAfter, rowEvents                                     column
	valueTx, valueLog, valueKey, value                                     column
}

func (b *batch) columns() []*column {
	return []*column{
		&b.tx, &b.id, &b.log, &b.expect, &b.seq, &b.agent, &b.status, &b.owner, &b.due, &b.updated, &b.overview,
		&b.wakeAt, &b.attention, &b.tenant, &b.title, &b.parent,
		&b.rowTx, &b.rowLog, &b.rowAfter, &b.rowEvents, &b.valueTx, &b.valueLog, &b.valueKey, &b.value,
		&b.changeTx, &b.changeSession, &b.change,
	}
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func newBatch() *batch {
	b, _ := batches.Get().(*batch)
	for _, c := range b.columns() {
		c.reset()
	}
	return b
}

func (b *batch) release() {
	if cap(b.rowEvents.data)+cap(b.value.data)+cap(b.change.data) <= 1<<20 {
		batches.Put(b)
	}
}

func (b *batch) any(txs [][]store.Write) []*column {
	for number, tx := range txs {
		for i := range tx {
			b.add(number, &tx[i])
		}
		if len(tx) == 0 {
			b.add(number, &store.Write{}) // a check that always holds
		}
	}
	return b.columns()
}

func (b *batch) add(number int, w *store.Write) {
	h, tx, seq := &w.Head, int64(number), w.Expect
	for _, events := range packed.Split(w.Events) {
		b.rowTx.number(tx)
		b.rowLog.number(h.Log)
		b.rowAfter.number(seq)
		b.rowEvents.row(events)
		seq += int64(len(events))
	}
	for key, data := range w.Put {
		b.valueTx.number(tx)
		b.valueLog.number(h.Log)
		b.valueKey.bytes(digest(key))
		b.value.bytes(data)
	}
	for _, change := range w.Changes {
		b.changeTx.number(tx)
		b.changeSession.text(h.ID)
		b.change.bytes(change)
	}
	if w.Delete {
		seq = -1
	}
	b.tx.number(tx)
	b.id.text(h.ID)
	b.log.number(h.Log)
	b.expect.number(w.Expect)
	b.seq.number(seq)
	b.agent.text(h.Agent)
	b.status.text(h.Status)
	b.owner.text(h.Owner)
	b.due.time(h.Due, h.Due.IsZero())
	b.updated.time(h.Updated, false)
	b.overview.bytes(h.Overview)
	b.wakeAt.time(h.WakeAt, h.WakeAt.IsZero())
	b.attention.flag(h.Attention)
	b.tenant.text(search.Text(h.Tenant))
	b.title.text(search.Text(h.Title))
	b.parent.text(h.Parent)
}

func digest(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}
