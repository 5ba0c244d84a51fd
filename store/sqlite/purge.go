package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// A delete leaves copies of a session in three places. SQLite's secure_delete
// zeroes the rows and pages that are freed. A purge, which follows in the
// background, takes care of the other two: the unused middle of pages that are
// still in use (see scrub.go), and the write-ahead log.

const (
	// After a purge, the next waits restFactor times as long as it took, so that
	// a run of deletes shares a few purges and leaves the machine to the sessions.
	restFactor      = 4
	purgeAgainAfter = time.Second
	// purgeWaitsFor bounds a purge's wait for its turn to write, so that a
	// suspended process cannot keep this one from closing.
	purgeWaitsFor = 5 * time.Second
)

// Commits wait while the log is emptied, and so that waits only briefly for reads.
const waitBrieflyForReads = "PRAGMA busy_timeout = 20"

var errLogInUse = errors.New("a long read is using the write-ahead log")

// purgeMark is a counter in the file's header, SQLite's user_version. It is odd while
// a purge is owed. Each delete raises it in its own transaction, so the debt survives
// a crash, and a purge can tell whether a delete has come since it began.
type purgeMark int32

func (m purgeMark) owed() bool             { return m&1 == 1 }
func (m purgeMark) afterDelete() purgeMark { return (m + 1) | 1 }
func (m purgeMark) afterPurge() purgeMark  { return m + 1 }

// querier is a connection or a pool of them.
type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

func readMark(ctx context.Context, db querier) (mark purgeMark, err error) {
	err = db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&mark)
	return mark, err
}

func (m purgeMark) write(ctx context.Context, db querier) error {
	_, err := db.ExecContext(ctx, fmt.Sprintf("PRAGMA user_version = %d", m))
	return err
}

// purger runs the purges of a store, one at a time.
type purger struct {
	store *Store
	file  string

	owed          chan struct{}
	closing, done chan struct{}
	// scrubbed is the mark at which the last whole scrub began.
	scrubbed purgeMark
	// err is the failure of the last purge. It may be read once done is closed.
	err error
}

// startPurger takes up any purge that an earlier process left unfinished.
func (s *Store) startPurger(ctx context.Context, file string) error {
	mark, err := readMark(ctx, s.writer.conn)
	if err != nil {
		return err
	}
	s.purger = &purger{
		store: s, file: file,
		owed: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	if mark.owed() {
		s.purger.request()
	}
	go s.purger.run(context.WithoutCancel(ctx))
	return nil
}

func (p *purger) request() {
	select {
	case p.owed <- struct{}{}:
	default:
	}
}

func (p *purger) run(ctx context.Context) {
	defer close(p.done)
	for {
		select {
		case <-p.closing:
			if len(p.owed) > 0 {
				p.err = p.purge(ctx)
			}
			return
		case <-p.owed:
		}
		began := time.Now()
		p.err = p.purge(ctx)
		rest := restFactor * time.Since(began)
		if p.err != nil {
			p.request()
			rest = max(rest, purgeAgainAfter)
		}
		select {
		case <-p.closing:
		case <-time.After(rest):
		}
	}
}

// close finishes a purge that is owed. One that another process is in the way of
// is no failure: it stays owed, and whoever opens the database next does it.
func (p *purger) close() error {
	close(p.closing)
	<-p.done
	if errors.Is(p.err, errLogInUse) || errors.Is(p.err, context.DeadlineExceeded) {
		return nil
	}
	return p.err
}

// purge has connections of its own, so that commits go on while it reads.
func (p *purger) purge(ctx context.Context) (err error) {
	db, err := pool(p.file, 2, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	mark, err := readMark(ctx, db)
	if err != nil || !mark.owed() {
		return err
	}
	if p.scrubbed != mark {
		if err = p.scrub(ctx, db); err != nil {
			return err
		}
		p.scrubbed = mark
	}
	// This copies most of the log into the file, and holds up no commit.
	if _, err = db.ExecContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)"); err != nil {
		return err
	}
	return p.write(ctx, func(ctx context.Context) error {
		if err := emptyLog(ctx, db); err != nil {
			return err
		}
		latest, err := readMark(ctx, db)
		if err != nil {
			return err
		}
		if latest != mark {
			p.request() // The process that deleted meanwhile may have ended.
			return nil
		}
		return mark.afterPurge().write(ctx, db)
	})
}

func (p *purger) write(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, purgeWaitsFor)
	defer cancel()
	return p.store.write(ctx, f)
}

// emptyLog cuts the write-ahead log to nothing. An ordinary checkpoint only starts
// it again from the top, and old pages stay until they happen to be overwritten.
func emptyLog(ctx context.Context, db *sql.DB) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, waitBrieflyForReads); err != nil {
		return err
	}
	var busy bool
	if err := conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, new(int), new(int)); err != nil {
		return err
	}
	if busy {
		return errLogInUse
	}
	return nil
}
