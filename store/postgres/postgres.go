// Package postgres keeps sessions in a PostgreSQL database, which any number of
// processes may share.
//
// Its tables are named steerway_* and go in the first schema of the connection's
// search_path. Connect directly or through a pooler in session mode.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/steerway/steerway/store"
)

const (
	// answerWithin bounds a connection attempt or a ping, unless the URL does.
	answerWithin = 5 * time.Second
	// callWithin bounds a query or a commit, and outlasts the commit's wait for a lock.
	callWithin = 15 * time.Second
	ownerConns = 2
)

// Store is a [store.Store] in a PostgreSQL database, with every optional ability.
// It reconnects by itself: calls fail only while the database is out of reach. One
// commit may have up to a billion bytes. A query or a commit that has no answer
// after 15 seconds fails, and such a commit may have been applied.
type Store struct {
	name string
	// Owners have their own pool, so that no lease is lost behind slow queries.
	pool, owners *pgxpool.Pool
	// readers has an element for each read that has a connection or waits for the pool.
	// Other reads wait for a place here, so that no commit queues behind a flood of them.
	readers    chan struct{}
	bus        bus
	callWithin time.Duration
	// endWrite is the statement of that name, for the schema that this version knows.
	endWrite string
	server   server
	barriers barriers
	health   health

	// open ends with Close.
	open  context.Context
	close context.CancelFunc
}

var (
	_ store.Store       = (*Store)(nil)
	_ store.Bus         = (*Store)(nil)
	_ store.Confirmer   = (*Store)(nil)
	_ store.Prober      = (*Store)(nil)
	_ store.Timers      = (*Store)(nil)
	_ store.Catalog     = (*Store)(nil)
	_ store.Outbox      = (*Store)(nil)
	_ store.Revocations = (*Store)(nil)
)

// Open connects to the database at url, such as postgres://user:password@host/name,
// and creates its tables or brings them up to date. Several processes may do so at
// once. Tables from a newer version are refused and left as they were. If one migrates
// them later, every write fails from then on. A pooler in transaction mode is refused.
//
// The URL takes libpq's usual parameters, and PG* variables fill in what it
// leaves out. Of several hosts, the store takes the first that accepts writes.
// The URL's pool_max_conns bounds the connections for reads and commits (by
// default the number of cores, and at least 4); leases and the bus use up to 4 more.
// No error holds the password.
func Open(ctx context.Context, url string) (*Store, error) {
	config, searchPath, err := parse(url)
	if err != nil {
		return nil, err
	}
	conn := config.ConnConfig
	s := &Store{name: fmt.Sprintf("%q at %s:%d", cmp.Or(conn.Database, conn.User), conn.Host, conn.Port), callWithin: callWithin}
	if err := checkPooler(ctx, conn); err != nil {
		return nil, s.failed("open", err)
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error { return s.prepare(ctx, conn, searchPath) }
	s.barriers.owner, s.barriers.turn = "barrier-"+rand.Text(), make(chan struct{}, 1)
	s.open, s.close = context.WithCancel(context.Background())
	s.bus.config = conn
	s.readers = make(chan struct{}, config.MaxConns)

	forOwners := config.Copy()
	forOwners.MaxConns, forOwners.MinConns, forOwners.MinIdleConns = ownerConns, 0, 0
	if s.pool, err = pgxpool.NewWithConfig(s.open, config); err != nil {
		s.close()
		return nil, s.failed("open", err)
	}
	if s.owners, err = pgxpool.NewWithConfig(s.open, forOwners); err != nil {
		s.close()
		s.pool.Close()
		return nil, s.failed("open", err)
	}
	if err = s.migrate(ctx); err != nil {
		return nil, errors.Join(s.failed("open", err), s.Close())
	}
	return s, nil
}

// String names the database and its host, without the password.
func (s *Store) String() string { return s.name }

// Close waits for the calls in progress, ends Listen and disconnects. Later calls
// fail, except Close, which does nothing. Owners live on until their ttl ends.
func (s *Store) Close() error {
	s.close()
	s.bus.wait()
	s.pool.Close()
	s.owners.Close()
	return nil
}

// use runs f on a connection of pool.
func (s *Store) use(ctx context.Context, pool *pgxpool.Pool, f func(*pgx.Conn) error) error {
	if s.open.Err() != nil {
		return errClosed
	}
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		// After a failover a connection may stay silent for as long as TCP retries.
		socket := conn.Conn().PgConn().Conn()
		patience := time.AfterFunc(s.callWithin, func() { _ = socket.Close() })
		err := f(conn.Conn())
		if !patience.Stop() {
			hangUp(conn.Conn())
			if err != nil {
				err = fmt.Errorf("it gave no answer in %v; check its load, the network and any synchronous standby", s.callWithin)
			}
		}
		if data := conn.Conn().PgConn().CustomData(); data[cancelledWait] != nil {
			delete(data, cancelledWait)
			err = errNotReplicated
		}
		if err == nil {
			s.server.noteAnswer(conn.Conn().PgConn())
		}
		// What broke this connection, or made it read-only, has done so to the rest, and
		// each would fail a call.
		if conn.Conn().IsClosed() && ctx.Err() == nil || codeOf(err) == readOnly {
			s.reconnect()
		}
		return err
	})
}

const renewOwner = `INSERT INTO steerway_owners VALUES ($1, now(), $2)
	ON CONFLICT (owner) DO UPDATE SET renewed_at = excluded.renewed_at, ttl = excluded.ttl`

// Renew implements [store.Store]. It also forgets the owners that have died.
// After a restart of the database, each remaining owner has its ttl once more.
func (s *Store) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	const (
		release = "DELETE FROM steerway_owners WHERE owner = $1"
		// Locking rechecks a row that was renewed meanwhile, and never waits.
		prune = `DELETE FROM steerway_owners WHERE owner IN (
			SELECT owner FROM steerway_owners WHERE greatest(renewed_at, pg_postmaster_start_time()) + ttl <= now()
			FOR UPDATE SKIP LOCKED)`
	)
	var batch pgx.Batch
	if ttl > 0 {
		batch.Queue(renewOwner, owner, ttl)
	} else {
		batch.Queue(release, owner)
	}
	batch.Queue(prune)
	return s.failed("renew a lease in", s.health.record(s.write(ctx, s.owners, &batch)))
}
