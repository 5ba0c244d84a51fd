package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"

	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
	"github.com/steerway/steerway/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(pgtest.Main{M: m}) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), url)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

// admin is an operator's own connection.
func admin(t *testing.T, url string) *pgx.Conn {
	conn := must(pgx.Connect(t.Context(), url))
	t.Cleanup(func() { _ = conn.Close(context.WithoutCancel(t.Context())) })
	return conn
}

func count(t *testing.T, conn *pgx.Conn, from string) (n int) {
	t.Helper()
	ok(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

// appending adds one event and one value to the session with this number.
func appending(number int, expect int64) []store.Write {
	head := store.Head{ID: fmt.Sprint("s", number), Log: int64(number + 1), Seq: expect + 1, Owner: "node", Due: time.Unix(1, 0)}
	return []store.Write{{Head: head, Expect: expect, Events: [][]byte{[]byte("event")}, Put: map[string][]byte{"k": []byte("v")}}}
}

func commit(t *testing.T, s store.Store, tx []store.Write) {
	t.Helper()
	refused, err := s.Commit(t.Context(), [][]store.Write{tx})
	ok(t, errors.Join(append(refused, err)...))
}

func TestConformance(t *testing.T) {
	storetest.Conform(t, func(t *testing.T) store.Store {
		// The store must not depend on the default.
		return open(t, pgtest.URL(t)+"&default_transaction_isolation=serializable")
	})
}

func TestNodesStartTogetherAndTheirBatchesNeverDeadlock(t *testing.T) {
	const nodes, sessions, rounds = 4, 30, 8
	url := pgtest.URL(t)
	var group sync.WaitGroup
	var applied atomic.Int64
	for node := range nodes {
		group.Go(func() {
			s, err := postgres.Open(t.Context(), url)
			if err != nil {
				t.Error(err)
				return
			}
			defer s.Close()
			for seq := range int64(rounds) {
				var txs [][]store.Write
				for _, number := range rand.Perm(sessions) {
					txs = append(txs, appending(number, seq))
				}
				if node%2 == 0 { // a mere check has the batch take the other way to its locks
					txs[0] = append(txs[0], store.Write{Head: store.Head{ID: "absent"}})
				}
				refused, err := s.Commit(t.Context(), txs)
				if err != nil {
					t.Error(err)
				}
				for _, refusal := range refused {
					if refusal == nil {
						applied.Add(1)
					}
				}
			}
		})
	}
	group.Wait()
	if stored := count(t, admin(t, url), "steerway_events"); applied.Load() != sessions*rounds || stored != sessions*rounds {
		t.Errorf("%d transactions were applied and %d events stored, want %d", applied.Load(), stored, sessions*rounds)
	}
}

func TestCommitsAreSynchronousWhateverTheDefault(t *testing.T) {
	for setting, want := range map[string]string{"off": "on", "local": "on", "remote_apply": "remote_apply"} {
		url := pgtest.URL(t)
		s, conn := open(t, url+"&synchronous_commit="+setting), admin(t, url)
		// A deferred trigger sees the setting under which the transaction commits.
		must(conn.Exec(t.Context(), `CREATE TABLE seen (setting text);
			CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
			CREATE CONSTRAINT TRIGGER note AFTER INSERT ON steerway_events INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`))
		commit(t, s, appending(0, 0))
		commit(t, s, appending(0, 1))
		if count(t, conn, "seen WHERE setting = '"+want+"'") != 2 {
			t.Errorf("under the default %s, the commit was not made with %s", setting, want)
		}
	}
}

func TestEveryCommitBoundsItsWaitForALock(t *testing.T) {
	url := pgtest.URL(t)
	s, conn := open(t, url), admin(t, url)
	must(conn.Exec(t.Context(), "ALTER TABLE steerway_events ADD bound text DEFAULT current_setting('lock_timeout')"))
	commit(t, s, appending(0, 0))
	commit(t, s, appending(0, 1))
	if bounded := count(t, conn, "steerway_events WHERE bound = '10s'"); bounded != 2 {
		t.Errorf("%d of a creation and a plain append had a lock_timeout", bounded)
	}
}

func TestDeletedSessionsAndDeadOwnersLeaveNoRows(t *testing.T) {
	url := pgtest.URL(t)
	s, conn := open(t, url), admin(t, url)
	commit(t, s, appending(0, 0))
	commit(t, s, []store.Write{{Head: appending(0, 0)[0].Head, Expect: 1, Delete: true}, {Head: store.Head{ID: "absent"}}})
	ok(t, s.Renew(t.Context(), "dead", time.Microsecond))
	ok(t, s.Renew(t.Context(), "live", time.Hour))
	for table, want := range map[string]int{"sessions": 0, "events": 0, "values": 0, "trees": 0, "owners": 1} {
		if got := count(t, conn, "steerway_"+table); got != want {
			t.Errorf("%s has %d rows, want %d", table, got, want)
		}
	}
}

func TestRenewPassesABusyPool(t *testing.T) {
	url := pgtest.URL(t)
	s, conn := open(t, url+"&pool_max_conns=1"), admin(t, url)
	must(conn.Exec(t.Context(), "BEGIN; LOCK steerway_values"))
	read := make(chan error, 1)
	go func() {
		_, err := s.Get(t.Context(), 1, "k")
		read <- err
	}()
	for count(t, conn, "pg_locks WHERE NOT granted") == 0 {
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ok(t, s.Renew(ctx, "node", time.Hour))
	must(conn.Exec(t.Context(), "COMMIT"))
	ok(t, <-read)
}

func TestACallWithNoDeadlineGivesUpOnASilentDatabase(t *testing.T) {
	url := pgtest.URL(t)
	s, conn := open(t, url), admin(t, url)
	must(conn.Exec(t.Context(), "BEGIN; LOCK steerway_sessions"))
	s.GiveUpAfter(50 * time.Millisecond)
	if _, err := s.Heads(t.Context(), store.Query{DueBy: time.Now()}); err == nil || !strings.Contains(err.Error(), "no answer") {
		t.Errorf("a poll that got no answer gave %v", err)
	}
	s.GiveUpAfter(time.Minute)
	must(conn.Exec(t.Context(), "COMMIT"))
	commit(t, s, appending(0, 0))
}

func TestStoreAndBusHealAfterACrashOfTheDatabase(t *testing.T) {
	server := pgtest.New(t)
	url := server.URL(t)
	s, peer, stranger := open(t, url), open(t, url), open(t, server.URL(t))
	commit(t, s, appending(0, 0))
	ok(t, s.Renew(t.Context(), "node", time.Hour))
	conn := admin(t, url)
	// As if the outage outlasted the lease.
	must(conn.Exec(t.Context(), "UPDATE steerway_owners SET renewed_at = renewed_at - interval '1 day'"))
	heard := make(chan []byte, 10)
	go s.Listen(t.Context(), func(message []byte) { heard <- message })
	<-heard

	server.Crash(t)
	for range 2 {
		if _, err := s.Commit(t.Context(), [][]store.Write{appending(0, 1)}); err == nil || !strings.Contains(err.Error(), `database "postgres"`) {
			t.Fatalf("a commit during the outage gave %v", err)
		}
	}
	// The pool pings only a connection that has been idle for a second, so until one
	// of the owners' has failed, the next may be taken for sound.
	if s.Renew(t.Context(), "other", time.Hour) == nil {
		t.Fatal("a renewal during the outage succeeded")
	}
	server.Start(t)

	restarted := time.Now()
	commit(t, s, appending(0, 1))
	ok(t, s.Confirm(t.Context(), restarted))
	ok(t, s.Renew(t.Context(), "other", time.Hour))
	if due := must(s.Heads(t.Context(), store.Query{DueBy: time.Now()})); len(due) > 0 {
		t.Errorf("an owner had no time to renew: %+v", due)
	}
	if message := <-heard; message != nil {
		t.Fatalf("after the outage the listener got %q, want nil", message)
	}
	stranger.Publish([]byte("in another schema"))
	peer.Publish([]byte("back"))
	if message := <-heard; string(message) != "back" {
		t.Errorf("the listener got %q", message)
	}
}

func TestOpenNamesTheCauseAndNeverThePassword(t *testing.T) {
	url, newer := pgtest.URL(t), pgtest.URL(t)
	open(t, newer)
	must(admin(t, newer).Exec(t.Context(), "INSERT INTO steerway_migrations (version_id, is_applied) VALUES (999, true)"))
	_, query, _ := strings.Cut(url, "?")
	for url, want := range map[string]string{
		"":                                  "postgres://USER",
		"mysql://u:hush@/db":                "postgres://USER",
		"postgres://u:hush%zz@/a":           "percent-encode",
		"postgres://u:a@hush/b@/c?" + query: "percent-encode",
		"postgres://u:hush@/db?host=" + t.TempDir():       "check that PostgreSQL is running",
		"postgres://nobody:hush@/postgres?" + query:       "does not admit this user",
		" POSTGRES://postgres:hush@/db?" + query + "\r\n": "createdb",
		strings.Replace(url, "path=test", "path=no", 1):   "search_path",
		newer + "&password=hush":                          "newer version of Steerway (schema 999",
	} {
		if _, err := postgres.Open(t.Context(), url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("opening %q gave %v, want %q", url, err, want)
		}
	}
}
