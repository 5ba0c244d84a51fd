package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A commit is on the primary's disk before it waits for a synchronous standby, and is
// hidden while it waits. If the wait is cancelled, or the primary restarts, every reader
// sees the commit although the standby may lack it. Nothing in its rows says so, and anyone
// may cause that, so a reader cannot rely on the writer to be careful. The standby gets
// the log in order, however: once a later commit has reached it, so has the earlier one.
// A barrier is a commit that is made only for that.

const hasStandby = "current_setting('synchronous_standby_names') <> ''"

// cancelledWait is a key of a connection's custom data. It is there once PostgreSQL has
// ended a commit's wait for the standby, which it reports as a success with a warning.
const cancelledWait = "cancelled wait"

func noteCancelledWait(conn *pgconn.PgConn, notice *pgconn.Notice) {
	// Unlike the message, the routine's name is the same in every language.
	if notice.Routine == "SyncRepWaitForLSN" {
		conn.CustomData()[cancelledWait] = true
	}
}

// server is what a store knows of the PostgreSQL that its connections reach.
type server struct {
	// replicated says that commits wait for a standby. Each write and each new connection
	// finds that out anew.
	replicated atomic.Bool

	mu sync.Mutex
	// started is when the server started, which tells it from any other.
	started time.Time
	// answered is when that server last answered a call, and formerAnswered when any
	// server before it did.
	answered, formerAnswered time.Time
}

// serverStart is a key of a connection's custom data, for when its server started.
const serverStart = "server start"

// reach records a new connection's server, and reports whether it replaces another.
func (s *server) reach(conn *pgconn.PgConn, started time.Time) bool {
	conn.CustomData()[serverStart] = started
	s.mu.Lock()
	defer s.mu.Unlock()
	replaces := !s.started.IsZero() && !s.started.Equal(started)
	s.started = started
	if replaces && s.answered.After(s.formerAnswered) {
		s.formerAnswered = s.answered
	}
	return replaces
}

// noteAnswer records that a call on conn has succeeded.
func (s *server) noteAnswer(conn *pgconn.PgConn) {
	started, _ := conn.CustomData()[serverStart].(time.Time)
	s.mu.Lock()
	defer s.mu.Unlock()
	if started.Equal(s.started) {
		s.answered = time.Now()
	} else {
		s.formerAnswered = time.Now()
	}
}

func (s *server) formerAnsweredSince(t time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.formerAnswered.Before(t)
}

// Confirm implements [store.Confirmer]. With a synchronous standby it costs a small
// commit, which the calls that come together share. Without one it costs nothing.
func (s *Store) Confirm(ctx context.Context, since time.Time) (err error) {
	if s.server.replicated.Load() {
		err = s.passBarrier(ctx)
	}
	// A barrier on a new primary says nothing of what was read from the old one.
	if err == nil && s.server.formerAnsweredSince(since) {
		err = errServerChanged
	}
	return s.failed("confirm a read of", err)
}

// barriers lets a store commit one barrier at a time.
type barriers struct {
	// owner names the row of steerway_owners that they write. It is dead from the start,
	// so the next renewal removes it.
	owner string
	// turn has an element while a barrier is being committed.
	turn chan struct{}
	// begun counts the barriers that were begun, and passed is the number of the last that
	// succeeded. Only the holder of the turn changes them.
	begun  atomic.Int64
	passed int64
}

// passBarrier returns nil once a barrier that began after the call has been committed.
func (s *Store) passBarrier(ctx context.Context) error {
	b := &s.barriers
	tooEarly := b.begun.Load()
	select {
	case b.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-b.turn }()
	if b.passed > tooEarly {
		return nil
	}
	number := b.begun.Add(1)
	// PostgreSQL does not wait for the standby unless the transaction changes a row.
	var batch pgx.Batch
	batch.Queue(renewOwner, b.owner, time.Duration(0))
	if err := s.health.record(s.write(ctx, s.pool, &batch)); err != nil {
		return err
	}
	b.passed = number
	return nil
}
