// Package frozen keeps the promise that a later version opens and continues what
// an earlier one stored. Each folder testdata/format-N holds the same sessions
// twice, as a SQLite database and a PostgreSQL dump. Once released, neither changes.
package frozen

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/test/pgtest"
	"github.com/steerway/steerway/store"
)

const (
	sqliteFile   = "sqlite.db"
	postgresFile = "postgres.sql"
	goldenFile   = "continued.txt"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main{M: m}.Run()) }

// formats returns the folder of each format up to this version's, oldest first.
func formats() (folders []string) {
	for i := range must(filepath.Glob("../../../store/sqlite/migrations/*.sql")) {
		folders = append(folders, fmt.Sprint("testdata/format-", i+1))
	}
	return folders
}

// log is a session as a store has it.
type log struct {
	store.Head
	raw    [][]byte
	events []event.Event
}

// logs reads every session, with subagents after their parents.
func logs(t *testing.T, db store.Store) (all []log) {
	heads := must(db.Heads(t.Context(), store.Query{}))
	for i := 0; i < len(heads); i++ {
		l := log{Head: heads[i], raw: must(db.Read(t.Context(), heads[i].Log, 0, 1<<20, 1<<30))}
		l.events = make([]event.Event, len(l.raw))
		for n, data := range l.raw {
			check(l.events[n].UnmarshalJSON(data))
			if child, is := l.events[n].Body.(*event.CallDelegated); is {
				heads = append(heads, must(db.Heads(t.Context(), store.Query{IDs: []string{child.Session}}))...)
			}
		}
		all = append(all, l)
	}
	return all
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
