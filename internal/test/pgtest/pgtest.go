// Package pgtest gives tests a private PostgreSQL, which listens only on a socket
// in a temporary folder and ends with the test process.
package pgtest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
)

var shared struct {
	sync.Once
	server *Server
	err    error
}

// Shared returns the server that the package's tests share, and so must leave running.
// Their TestMain must use [Main].
func Shared(t testing.TB) *Server {
	t.Helper()
	bin := programs(t)
	shared.Do(func() { shared.server, shared.err = newServer(bin, false) })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.server
}

// URL returns an empty schema on the [Shared] server.
func URL(t testing.TB) string {
	t.Helper()
	return Shared(t).URL(t)
}

// Main runs the tests, then removes the server that [Shared] started.
type Main struct{ *testing.M }

// Run returns the exit status.
func (m Main) Run() int {
	status := m.M.Run()
	if shared.server != nil {
		if err := shared.server.remove(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	return status
}

// New starts a server for one test, which may stop and start it. It runs without
// fsync, which keeps data only if the machine fails, and no test outlives that.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := newServer(programs(t), false)
	return removedAfter(t, s, err)
}

// NewWithFsync is like [New], but the commits of the server and of its standbys wait
// for the disk, so that they take as long as they do in production.
func NewWithFsync(t testing.TB) *Server {
	t.Helper()
	s, err := newServer(programs(t), true)
	return removedAfter(t, s, err)
}

func removedAfter(t testing.TB, s *Server, err error) *Server {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.remove(); err != nil {
			t.Error(err)
		}
	})
	return s
}

var schemas atomic.Int64

// URL returns a new, empty schema. Its query is not empty, so that a test can
// append "&name=value".
func (s *Server) URL(t testing.TB) string {
	t.Helper()
	schema := fmt.Sprint("test", schemas.Add(1))
	address := "postgres://postgres@/postgres?port=5432&sslmode=disable&search_path=" + schema + "&host=" + url.QueryEscape(s.dir)
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "CREATE SCHEMA "+schema); err != nil {
		t.Fatal(err)
	}
	return address
}

// Crash ends the server without a checkpoint, and breaks every connection.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	if err := s.control("stop", "--mode=immediate"); err != nil {
		t.Fatal(err)
	}
}

// Start returns once a crashed server takes connections again.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	if err := s.start(); err != nil {
		t.Fatal(err)
	}
}
