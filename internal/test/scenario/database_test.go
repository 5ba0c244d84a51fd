package scenario

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
	"github.com/steerway/steerway/store/sqlite"
)

type opener func(context.Context) (store.Store, error)

// databases are the kinds of store that every test runs on. Each makes an empty
// database, outside the test's bubble.
var databases = []struct {
	name   string
	create func(*testing.T) opener
}{{"sqlite", newSQLite}, {"postgres", newPostgres}}

// emptySQLite is the content of a new database. Tests begin with a copy, since its
// migrations would cost more than many of them do.
var emptySQLite = sync.OnceValues(func() ([]byte, error) {
	dir, err := os.MkdirTemp("", "scenario")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "steerway.db")
	s, err := sqlite.Open(context.Background(), path)
	if err != nil {
		return nil, err
	}
	if err := s.Close(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})

func newSQLite(t *testing.T) opener {
	path := filepath.Join(t.TempDir(), "steerway.db")
	content, err := emptySQLite()
	if err == nil {
		err = os.WriteFile(path, content, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return func(ctx context.Context) (store.Store, error) { return sqlite.Open(ctx, path) }
}

// A schema is an open store. Tests pass these on, emptied, since new tables and
// connections would cost more than most of the tests do.
type schema struct {
	store *postgres.Store
	admin *pgx.Conn
}

var spareSchemas = make(chan schema, 16)

func (s schema) close() {
	_ = errors.Join(s.store.Close(), s.admin.Close(context.Background())) // no test depends on it
}

// withPostgres runs the tests, and closes what they leave for one another.
type withPostgres struct{ *testing.M }

func (m withPostgres) Run() int {
	status := pgtest.Main{M: m.M}.Run()
	for range len(spareSchemas) {
		(<-spareSchemas).close()
	}
	return status
}

func emptySchema(t *testing.T) (s schema) {
	var err error
	select {
	case s = <-spareSchemas:
		_, err = s.admin.Exec(t.Context(), `DELETE FROM steerway_sessions; DELETE FROM steerway_events;
			DELETE FROM steerway_values; DELETE FROM steerway_owners; DELETE FROM steerway_trees`)
	default:
		url := pgtest.URL(t)
		if s.store, err = postgres.Open(t.Context(), url); err == nil {
			s.admin, err = pgx.Connect(t.Context(), url)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		select {
		case spareSchemas <- s:
		default:
			s.close()
		}
	})
	return s
}

func newPostgres(t *testing.T) opener {
	s, jobs := emptySchema(t), make(chan func())
	go func() {
		for job := range jobs {
			go job()
		}
	}()
	t.Cleanup(func() { close(jobs) })
	return func(context.Context) (store.Store, error) { return &outsideStore{real: s.store, jobs: jobs}, nil }
}

// outsideStore keeps a store's connections and goroutines out of the bubble, whose
// clock would never move while one of them waits on the network. It is no Bus, as
// messages would arrive at no point that a test could wait for.
type outsideStore struct {
	real   *postgres.Store
	jobs   chan<- func()
	closed atomic.Bool
}

func outside[R any](ctx context.Context, s *outsideStore, f func(context.Context) (R, error)) (result R, err error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	if s.closed.Load() {
		return result, errors.New("the store is closed")
	}
	// The bubble's clock stands still during a wait for a mutex, as it does during
	// a call to SQLite.
	var done sync.Mutex
	done.Lock()
	s.jobs <- func() {
		defer done.Unlock()
		result, err = f(context.Background())
	}
	done.Lock()
	defer done.Unlock()
	return result, err
}

func (s *outsideStore) Commit(ctx context.Context, txs [][]store.Write) ([]error, error) {
	return outside(ctx, s, func(ctx context.Context) ([]error, error) { return s.real.Commit(ctx, txs) })
}

func (s *outsideStore) Heads(ctx context.Context, q store.Query) ([]store.Head, error) {
	return outside(ctx, s, func(ctx context.Context) ([]store.Head, error) { return s.real.Heads(ctx, q) })
}

func (s *outsideStore) Read(ctx context.Context, log, after int64, limit, maxBytes int) ([][]byte, error) {
	return outside(ctx, s, func(ctx context.Context) ([][]byte, error) { return s.real.Read(ctx, log, after, limit, maxBytes) })
}

func (s *outsideStore) Get(ctx context.Context, log int64, key string) ([]byte, error) {
	return outside(ctx, s, func(ctx context.Context) ([]byte, error) { return s.real.Get(ctx, log, key) })
}

func (s *outsideStore) Waking(ctx context.Context, q store.WakeQuery) ([]store.Head, error) {
	return outside(ctx, s, func(ctx context.Context) ([]store.Head, error) { return s.real.Waking(ctx, q) })
}

// Renew stretches the ttl: the database's clock runs on while the bubble's stands
// still, so a slow machine would otherwise end a lease.
func (s *outsideStore) Renew(ctx context.Context, owner string, ttl time.Duration) error {
	_, err := outside(ctx, s, func(ctx context.Context) (any, error) { return nil, s.real.Renew(ctx, owner, 1000*ttl) })
	return err
}

func (s *outsideStore) Close() error {
	s.closed.Store(true)
	return nil
}
