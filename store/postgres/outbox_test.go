package postgres_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
)

// slowDown holds a transaction that writes the change "slow" to a table just before it
// commits, when it has drawn all its numbers.
func slowDown(t *testing.T, conn *pgx.Conn, table string) (release func()) {
	must(conn.Exec(t.Context(), `CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON `+table+` INITIALLY DEFERRED
			FOR EACH ROW WHEN (NEW.data = 'slow') EXECUTE FUNCTION stall();
		SELECT pg_advisory_lock(7)`))
	return sync.OnceFunc(func() { must(conn.Exec(t.Context(), "SELECT pg_advisory_unlock(7)")) })
}

func awaitBlocked(t *testing.T, conn *pgx.Conn, n int) {
	for deadline := time.Now().Add(10 * time.Second); count(t, conn, "pg_locks WHERE NOT granted") < n; {
		if time.Now().After(deadline) {
			t.Fatalf("fewer than %d calls wait for a lock", n)
		}
	}
}

func changing(number int, expect int64, change string) []store.Write {
	tx := appending(number, expect)
	tx[0].Changes = [][]byte{[]byte(change)}
	return tx
}

func commitMeanwhile(t *testing.T, running *sync.WaitGroup, s store.Store, tx []store.Write) {
	running.Go(func() {
		refused, err := s.Commit(t.Context(), [][]store.Write{tx})
		if err = errors.Join(append(refused, err)...); err != nil {
			t.Error(err)
		}
	})
}

func wantChanges(t *testing.T, s store.Outbox, after int64, want ...string) int64 {
	t.Helper()
	changes, next, err := s.Changes(t.Context(), after, "", 0)
	var got []string
	for _, c := range changes {
		got = append(got, string(c.Data))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("after %d come the changes %q (%v), want %q", after, got, err, want)
	}
	return next
}

func TestASlowCommitIsNeverSkippedAndHoldsUpNoOther(t *testing.T) {
	for name, slow := range map[string][]store.Write{"a plain append": changing(0, 1, "slow"), "a creation": changing(2, 0, "slow")} {
		t.Run(name, func(t *testing.T) {
			url := pgtest.URL(t)
			a, b, conn := open(t, url), open(t, url), admin(t, url)
			commit(t, a, appending(0, 0))
			var running sync.WaitGroup
			defer running.Wait()
			release := slowDown(t, conn, "steerway_new_changes")
			defer release()
			commitMeanwhile(t, &running, a, slow)
			awaitBlocked(t, conn, 1)

			commit(t, b, changing(1, 0, "quick"))
			cursor := wantChanges(t, a, 0, "quick")
			release()
			running.Wait()
			commit(t, b, changing(1, 1, "later"))
			wantChanges(t, b, cursor, "slow", "later")
		})
	}
}

func TestASlowReaderHidesNoChangeFromAnother(t *testing.T) {
	url := pgtest.URL(t)
	a, b, conn := open(t, url), open(t, url), admin(t, url)
	var running sync.WaitGroup
	defer running.Wait()
	release := slowDown(t, conn, "steerway_changes")
	defer release()
	commit(t, a, changing(0, 0, "slow"))
	running.Go(func() { wantChanges(t, a, 0, "slow") })
	awaitBlocked(t, conn, 1)

	commit(t, b, changing(0, 1, "later"))
	running.Go(func() { wantChanges(t, b, 0, "slow", "later") })
	awaitBlocked(t, conn, 2)
}

func TestExpiryStopsAtTheFirstYoungChange(t *testing.T) {
	url := pgtest.URL(t)
	s := open(t, url)
	for seq, change := range []string{"old", "young", "old"} {
		commit(t, s, changing(0, int64(seq), change))
	}
	must(admin(t, url).Exec(t.Context(), "UPDATE steerway_new_changes SET created = now() - interval '2h' WHERE data = 'old'"))
	ok(t, s.ExpireChanges(t.Context(), time.Hour))
	wantChanges(t, s, 1, "young", "old")
	if kept := count(t, admin(t, url), "steerway_changes"); kept != 2 {
		t.Errorf("%d changes are kept, want 2", kept)
	}
}
