package frozen

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/machine"
	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/postgres"
	"github.com/steerway/steerway/store/sqlite"
)

var update = flag.Bool("update", false, "rewrite the golden texts")

const howToFreeze = `Older versions must refuse what they cannot read, so this takes a new format:
  1. add a migration to both stores, even an empty one, and raise Format in internal/version;
  2. make a scene in scenes_test.go store what is new;
  3. run: go test ./internal/test/frozen -freeze
If the latest format is not released yet, leave out step 1.`

// copySQLite returns the path of a copy of a frozen database.
func copySQLite(t *testing.T, folder string) string {
	path := filepath.Join(t.TempDir(), sqliteFile)
	check(os.WriteFile(path, read(t, folder, sqliteFile), 0o600))
	return path
}

// copyPostgres returns the URL of a copy of a frozen database.
func copyPostgres(t *testing.T, folder string) string {
	address := pgtest.URL(t)
	conn := must(pgx.Connect(t.Context(), address))
	defer conn.Close(t.Context())
	must(conn.Exec(t.Context(), string(read(t, folder, postgresFile))))
	return address
}

func openSQLite(t *testing.T, folder string) store.Store {
	db := must(sqlite.Open(t.Context(), copySQLite(t, folder)))
	t.Cleanup(func() { check(db.Close()) })
	return db
}

func openPostgres(t *testing.T, folder string) store.Store {
	db := must(postgres.Open(t.Context(), copyPostgres(t, folder)))
	t.Cleanup(func() { check(db.Close()) })
	return db
}

func read(t *testing.T, folder, name string) []byte {
	data, err := os.ReadFile(filepath.Join(folder, name))
	if err != nil {
		t.Fatalf("%v\n%s", err, howToFreeze)
	}
	return data
}

// eachCopy runs test on a fresh copy of every frozen database.
func eachCopy(t *testing.T, test func(t *testing.T, folder string, db store.Store)) {
	for _, folder := range formats() {
		for name, open := range map[string]func(*testing.T, string) store.Store{"sqlite": openSQLite, "postgres": openPostgres} {
			t.Run(filepath.Base(folder)+"/"+name, func(t *testing.T) {
				t.Parallel()
				test(t, folder, open(t, folder))
			})
		}
	}
}

func TestTheLatestFormatHoldsEveryEventType(t *testing.T) {
	eachCopy(t, func(t *testing.T, folder string, db store.Store) {
		if folder != formats()[len(formats())-1] {
			t.Skip("a later format has more")
		}
		// Deltas are never stored.
		found := map[string]bool{(*event.Delta)(nil).Type(): true, (*event.CallDelta)(nil).Type(): true, (*event.AsideDelta)(nil).Type(): true}
		for _, l := range logs(t, db) {
			for _, e := range l.events {
				found[e.Body.Type()] = true
			}
		}
		for _, body := range event.Bodies() {
			if !found[body.Type()] {
				t.Errorf("%s has no %s event. %s", folder, body.Type(), howToFreeze)
			}
		}
	})
}

func TestStoredEventsLoseNothingWhenRead(t *testing.T) {
	eachCopy(t, func(t *testing.T, _ string, db store.Store) {
		for _, l := range logs(t, db) {
			for i, e := range l.events {
				_, unknown := e.Body.(*event.Unknown)
				if again := must(e.MarshalJSON()); unknown || string(again) != string(l.raw[i]) {
					t.Fatalf("a type keeps its name and its fields, and a new field is left out when empty\nstored: %s\nread as a %T: %s", l.raw[i], e.Body, again)
				}
			}
		}
	})
}

func TestSomeSessionsHaveASnapshotAndRecords(t *testing.T) {
	eachCopy(t, func(t *testing.T, folder string, db store.Store) {
		snapshot := "snapshot/" + strings.TrimPrefix(filepath.Base(folder), "format-")
		for session, keys := range map[string][]string{
			"long":   {snapshot, "m/first", "s/stop1", "c/build", "t/1"},
			"asking": {snapshot},
			"worker": {snapshot, "a/1/1"},
		} {
			head := must(db.Heads(t.Context(), store.Query{IDs: []string{session}}))[0]
			for _, key := range keys {
				if must(db.Get(t.Context(), head.Log, key)) == nil {
					t.Errorf("%s has no %s", session, key)
				}
			}
		}
	})
}

func TestSessionsContinue(t *testing.T) {
	if *update {
		for _, folder := range formats() {
			check(os.WriteFile(filepath.Join(folder, goldenFile), []byte(carryOn(t, openSQLite(t, folder))), 0o600))
		}
	}
	eachCopy(t, func(t *testing.T, folder string, db store.Store) { matchesGolden(t, folder, carryOn(t, db)) })
}

func TestSessionsContinueWithoutTheirSnapshots(t *testing.T) {
	eachCopy(t, func(t *testing.T, folder string, db store.Store) {
		matchesGolden(t, folder, carryOn(t, noSnapshots{db, db.(store.Timers)}))
	})
}

type noSnapshots struct {
	store.Store
	store.Timers
}

func (s noSnapshots) Get(ctx context.Context, log int64, key string) ([]byte, error) {
	if key == machine.SnapshotKey {
		return nil, nil
	}
	return s.Store.Get(ctx, log, key)
}

func matchesGolden(t *testing.T, folder, got string) {
	want := string(read(t, folder, goldenFile))
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("stored sessions no longer read or continue as they did. Only if every stored thing keeps its meaning, "+
			"such as when a new notice is reworded, run: go test ./internal/test/frozen -update\n-want +got:\n%s", diff)
	}
}
