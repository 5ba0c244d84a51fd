package sqlite

import (
	"database/sql"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/steerway/steerway/store"
)

// These tests look inside, because settings belong to a connection.
func openTemp(t *testing.T) *Store {
	t.Helper()
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "test.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func TestWriterSyncsEveryCommit(t *testing.T) {
	s := openTemp(t)
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1"} {
		var got string
		if err := s.writer.conn.QueryRowContext(t.Context(), "PRAGMA "+pragma).Scan(&got); err != nil || got != want {
			t.Errorf("%s = %q, %v; want %q", pragma, got, err, want)
		}
	}
}

func TestFullDatabaseFailsTheWholeBatchAndRecovers(t *testing.T) {
	s := openTemp(t)
	commit := func(maxPages string) ([]error, error) {
		if _, err := s.writer.conn.ExecContext(t.Context(), "PRAGMA max_page_count = "+maxPages); err != nil {
			t.Fatal(err)
		}
		return s.Commit(t.Context(), [][]store.Write{
			{{Head: store.Head{ID: "a", Log: 1}, Events: [][]byte{{1}}}},
			{{Head: store.Head{ID: "b", Log: 2}, Events: [][]byte{make([]byte, 1<<20)}}},
		})
	}
	if _, err := commit("50"); err == nil || !strings.Contains(err.Error(), causeFull) {
		t.Fatalf("Commit = %v, want a full disk", err)
	}
	if refused, err := commit("5000"); err != nil || refused[0] != nil || refused[1] != nil {
		t.Fatalf("Commit = %v, %v; want both applied", refused, err)
	}
}

// A scan or a sort would make a read's cost grow with the database.
func TestReadsSearchAnIndexInOrder(t *testing.T) {
	s := openTemp(t)
	for _, query := range []string{headByID, headsByIDs, headsOwned, headsWaking, changesBetween, eventsAfter, valueByKey} {
		plan := planOf(t, s, query, make([]any, strings.Count(query, "?"))...)
		plan = strings.NewReplacer("SCAN json_each", "", "SCAN chain", "").Replace(plan)
		if !strings.Contains(plan, "SEARCH") || strings.Contains(plan, "SCAN") || strings.Contains(plan, "TEMP B-TREE") {
			t.Errorf("%s\nhas the plan\n%s", query, plan)
		}
	}
}

// These sort, but only the few rows that their searches find.
func TestDueAndRecentSessionsAreFoundByIndex(t *testing.T) {
	s := openTemp(t)
	var named []any
	for name := range strings.FieldsSeq("from to status attention words time id limit") {
		named = append(named, sql.Named(name, 1))
	}
	plan := planOf(t, s, headsDue, make([]any, 6)...) + planOf(t, s, walkRecent+latestFirst, named...)
	for _, search := range []string{
		"sessions_due (owner=? AND agent=? AND tenant=? AND due<?)", "sessions_due (owner=? AND agent=? AND tenant>?)",
		"sessions_due (owner>?)", "sessions_due (owner=?)",
		"roots_by_recency (rested<?)", "roots_by_recency (rested=?)",
	} {
		if !strings.Contains(plan, search) || strings.Contains(plan, "SCAN sessions") {
			t.Fatalf("the plans have a scan, or lack %s:\n%s", search, plan)
		}
	}
}

func planOf(t *testing.T, s *Store, text string, args ...any) string {
	t.Helper()
	steps, err := query(t.Context(), s, func(rows *sql.Rows) (step string, err error) {
		err = rows.Scan(new(int), new(int), new(int), &step)
		return step, err
	}, "EXPLAIN QUERY PLAN "+text, args...)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(steps, "\n")
}

// No read could find what a delete left of a chain, so only a count shows it.
func TestDeleteLeavesNoRow(t *testing.T) {
	s := openTemp(t)
	events := slices.Repeat([][]byte{[]byte("event")}, 100)
	root, child := store.Head{ID: "a", Log: 1}, store.Head{ID: "a~1", Log: 2, Parent: "a"}
	refused, err := s.Commit(t.Context(), [][]store.Write{
		{{Head: root, Events: events, Put: map[string][]byte{"key": {1}}}, {Head: child, Events: events}},
		{{Head: root, Expect: 100, Events: events}},
		{{Head: root, Expect: 200, Delete: true}},
	})
	if err := errors.Join(append(refused, err)...); err != nil {
		t.Fatal(err)
	}
	for _, table := range []string{"sessions", "appends", "marks", "keyed"} {
		var rows int
		if err := s.readDB.QueryRowContext(t.Context(), "SELECT count(*) FROM "+table).Scan(&rows); err != nil || rows != 0 {
			t.Errorf("%s has %d rows (%v)", table, rows, err)
		}
	}
}
