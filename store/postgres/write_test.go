package postgres_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
)

func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s gave %v, want %q", what, err, want)
	}
}

func commitError(t *testing.T, s store.Store, tx []store.Write) error {
	_, err := s.Commit(t.Context(), [][]store.Write{tx})
	return err
}

func TestNothingIsWrittenOnceANewerVersionHasMigrated(t *testing.T) {
	url, ctx := pgtest.URL(t), t.Context()
	s, conn := open(t, url), admin(t, url)
	commit(t, s, appending(0, 0))
	must(conn.Exec(ctx, "BEGIN; LOCK steerway_sessions; INSERT INTO steerway_migrations (version_id, is_applied) VALUES (999, true)"))
	overtaken := make(chan error, 1)
	go func() { overtaken <- commitError(t, s, appending(1, 0)) }()
	for count(t, conn, "pg_locks WHERE NOT granted") == 0 {
	}
	must(conn.Exec(ctx, "COMMIT"))
	for what, err := range map[string]error{
		"a commit that waited for the migration": <-overtaken,

		"an append":    commitError(t, s, appending(0, 1)),
		"a renewal":    s.Renew(ctx, "node", time.Hour),
		"a revocation": s.Revoke(ctx, store.Revocation{Name: "n"}),
		"a cursor":     s.SaveCursor(ctx, "reader", 0),
		"an expiry":    s.ExpireChanges(ctx, 0),
		"a probe":      s.Probe(ctx),
	} {
		wantError(t, what, err, "a newer version of Steerway has migrated it")
	}
	for table, want := range map[string]int{"sessions": 1, "events": 1, "owners": 0, "revocations": 0, "cursors": 0} {
		if got := count(t, conn, "steerway_"+table); got != want {
			t.Errorf("%s has %d rows, want %d", table, got, want)
		}
	}
}

func TestAProbeWritesOnlyWhenNoOtherWriteTells(t *testing.T) {
	url, ctx := pgtest.URL(t), t.Context()
	s, conn := open(t, url), admin(t, url)
	probesWrite := func() bool {
		must(conn.Exec(ctx, "DELETE FROM steerway_owners"))
		ok(t, s.Probe(ctx))
		return count(t, conn, "steerway_owners") > 0
	}
	if !probesWrite() {
		t.Error("the first probe wrote nothing")
	}
	ok(t, s.Renew(ctx, "node", time.Hour))
	if probesWrite() {
		t.Error("a probe wrote just after a renewal")
	}
	ok(t, s.Confirm(ctx, time.Now()))
	if count(t, conn, "steerway_owners") > 0 {
		t.Error("a confirmation wrote although there is no standby")
	}

	must(conn.Exec(ctx, `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER refuse BEFORE INSERT ON steerway_events EXECUTE FUNCTION refuse()`))
	wantError(t, "a commit", commitError(t, s, appending(0, 0)), "disk is full")
	ok(t, s.Renew(ctx, "node", time.Hour))
	if err := s.Probe(ctx); !errors.Is(err, store.ErrFull) {
		t.Errorf("after the refusal, a probe gave %v", err)
	}
}

func TestAPoolerMustBeInSessionMode(t *testing.T) {
	server := pgtest.New(t)
	for _, settings := range []string{"pool_mode = transaction", "pool_mode = statement", "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2"} {
		t.Run(settings, func(t *testing.T) {
			_, err := postgres.Open(t.Context(), server.Pooled(t, settings))
			wantError(t, "Open", err, "pooler in transaction mode")
		})
	}
	url := server.Pooled(t, "pool_mode = session")
	s := open(t, url)
	heard := make(chan []byte, 2)
	go s.Listen(t.Context(), func(message []byte) { heard <- message })
	<-heard
	s.Publish([]byte("hello"))
	if message := <-heard; string(message) != "hello" {
		t.Errorf("the listener got %q", message)
	}
	commit(t, s, appending(0, 0))
	if direct := admin(t, strings.Replace(url, "port=6432", "port=5432", 1)); count(t, direct, "steerway_events") != 1 {
		t.Error("the event is not in the URL's search_path")
	}
}
