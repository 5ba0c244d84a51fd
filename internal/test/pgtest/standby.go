package pgtest

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Standby starts a copy of s, and returns once the commits of s wait for it.
func (s *Server) Standby(t testing.TB) *Server {
	t.Helper()
	standby, err := newServerBy(s.bin, s.fsync, filepath.Join(s.bin, "pg_basebackup"), "--host", s.dir, "--username=postgres", "--pgdata=data",
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
	removedAfter(t, standby, err)
	s.Await(t, "ALTER SYSTEM SET synchronous_standby_names = '*'")
	s.Await(t, "SELECT pg_reload_conf()")
	s.Await(t, "SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND current_setting('synchronous_standby_names') <> ''")
	return standby
}

// Promote makes a standby a primary.
func (s *Server) Promote(t testing.TB) {
	t.Helper()
	if err := s.control("promote"); err != nil {
		t.Fatal(err)
	}
}

// Before returns the URL of another server, with s as the first of its hosts.
func (s *Server) Before(address string) string {
	return strings.Replace(address, "&host=", "&host="+url.QueryEscape(s.dir+","), 1)
}

// CancelWaitsForStandby cancels the waits of all commits, as an operator's tool may. It
// returns how many there were.
func (s *Server) CancelWaitsForStandby(t testing.TB) int64 {
	t.Helper()
	rows, _ := s.exec(t, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	return rows
}

// Await runs a statement. If it is a query, Await repeats it until it gives a row.
func (s *Server) Await(t testing.TB, statement string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if rows, isQuery := s.exec(t, statement); rows > 0 || !isQuery {
			return
		}
	}
	t.Fatalf("no row came of %s", statement)
}

func (s *Server) exec(t testing.TB, statement string) (rows int64, isQuery bool) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, "postgres://postgres@/postgres?port=5432&sslmode=disable&host="+url.QueryEscape(s.dir))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	tag, err := conn.Exec(ctx, statement)
	if err != nil {
		t.Fatal(err)
	}
	return tag.RowsAffected(), tag.Select()
}
