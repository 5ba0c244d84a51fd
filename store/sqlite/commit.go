package sqlite

import (
	"context"
	"fmt"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/internal/writes"
)

// Commit implements [store.Store]. All of txs share one SQLite transaction and
// so one sync of the disk, or none if they change nothing. The end of ctx stops
// only the wait for other commits. A malformed Write fails the whole call before
// anything is applied.
//
// What a Delete removes is unreadable at once. Its bytes leave the file and the
// write-ahead log soon afterwards, in the background, and at the latest in Close.
//
// On Linux, a store holds up to 64 MiB of the disk in reserve. A call with one
// transaction, which deletes, may use that if the disk is full.
func (s *Store) Commit(ctx context.Context, txs [][]store.Write) (refused []error, err error) {
	if err = writes.Validate(txs); err != nil {
		return nil, s.failed("write to", err)
	}
	apply := func(ctx context.Context) (err error) {
		if refused, err = s.writer.applyAll(ctx, txs); err == nil {
			s.count(txs)
		}
		return err
	}
	if err = s.transact(ctx, apply); isFull(err) && isOneDelete(txs) {
		err = s.commitFromReserve(ctx, apply)
		s.health.expireProbe()
	}
	if err != nil {
		return nil, s.failed("write to", err)
	}
	return refused, nil
}

// count notes how much a commit has written, for the reserve and for the copying of the log.
func (s *Store) count(txs [][]store.Write) {
	add := func(data []byte) {
		if s.reserve.written += len(data); len(data) >= largeValue {
			s.writer.largeBytes += len(data)
		}
	}
	for _, tx := range txs {
		for i := range tx {
			add(tx[i].Head.Overview)
			for _, data := range tx[i].Events {
				add(data)
			}
			for _, data := range tx[i].Put {
				add(data)
			}
		}
	}
}

// exec runs one statement that writes.
func (s *Store) exec(ctx context.Context, statement string, args ...any) error {
	return s.failed("write to", s.transact(ctx, func(ctx context.Context) error {
		_, err := s.writer.conn.ExecContext(ctx, statement, args...)
		return err
	}))
}

// transact runs f in a transaction of the writer, and commits it unless f fails.
func (s *Store) transact(ctx context.Context, f func(context.Context) error) error {
	return s.write(ctx, func(ctx context.Context) error {
		err := s.inTransaction(ctx, f)
		if err != nil {
			s.health.record(err)
		}
		if s.keepRoom(ctx, err); s.writer.largeBytes >= copyLogEvery {
			s.writer.copyLog(ctx)
		}
		return err
	})
}

// inTransaction is transact for a caller that has the turn to write.
func (s *Store) inTransaction(ctx context.Context, f func(context.Context) error) (err error) {
	w := &s.writer
	w.owesPurge = false
	defer func() {
		if err != nil {
			// This fails if SQLite has rolled back already. If it fails otherwise,
			// so does the next BEGIN, which comes here again.
			_, _ = w.rollback.ExecContext(ctx)
		}
		if w.owesPurge {
			s.purger.request()
		}
	}()
	if _, err = w.begin.ExecContext(ctx); err != nil {
		return err
	}
	if err = f(ctx); err != nil {
		return err
	}
	_, err = w.commit.ExecContext(ctx)
	return err
}

func (w *writer) applyAll(ctx context.Context, txs [][]store.Write) (refused []error, err error) {
	if w.shared {
		if err = w.newestAppend.QueryRowContext(ctx).Scan(&w.lastAppend); err != nil {
			return nil, err
		}
	}
	refused = make([]error, len(txs))
	for i, tx := range txs {
		applied, err := w.applyTx(ctx, tx)
		if err != nil {
			return nil, err
		}
		if !applied {
			refused[i] = store.ErrConflict
		}
	}
	return refused, nil
}

// applyTx changes nothing until it knows that every Expect holds, so a refusal
// needs no savepoint.
func (w *writer) applyTx(ctx context.Context, tx []store.Write) (applied bool, err error) {
	if len(tx) == 1 && len(tx[0].Events) > 0 {
		// The usual case, in which writing the head is the check.
		if ok, err := w.setHead(ctx, &tx[0]); !ok || err != nil {
			return false, err
		}
		return true, w.add(ctx, &tx[0])
	}
	for i := range tx {
		if ok, err := w.holds(ctx, &tx[i]); !ok || err != nil {
			return false, err
		}
	}
	for i := range tx {
		if err := w.addChecked(ctx, &tx[i]); err != nil {
			return false, err
		}
	}
	// Last, so that they take along what tx wrote to descendants.
	for i := range tx {
		if tx[i].Delete {
			if err := w.erase(ctx, tx[i].Head.ID); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

func (w *writer) addChecked(ctx context.Context, write *store.Write) error {
	if len(write.Events) > 0 {
		ok, err := w.setHead(ctx, write)
		if err != nil {
			return err
		}
		if !ok {
			return fmt.Errorf("the write to session %q has another session's Log", write.Head.ID)
		}
	}
	return w.add(ctx, write)
}
