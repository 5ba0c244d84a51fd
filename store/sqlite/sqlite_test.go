package sqlite_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/steerway/steerway/store"
	"github.com/steerway/steerway/store/sqlite"
	"github.com/steerway/steerway/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "test.db") }

func open(t testing.TB, path string) *sqlite.Store {
	t.Helper()
	s, err := sqlite.Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// appendEvent adds an event to the session "a", whose log is 1.
func appendEvent(ctx context.Context, s store.Store, expect int64, body string) error {
	head := store.Head{ID: "a", Log: 1, Seq: expect + 1, Owner: "worker", Due: time.Unix(1, 0)}
	refused, err := s.Commit(ctx, [][]store.Write{{{Head: head, Expect: expect, Events: [][]byte{[]byte(body)}}}})
	return errors.Join(append(refused, err)...)
}

func wantEvents(t *testing.T, s store.Store, want string) {
	t.Helper()
	events, err := s.Read(t.Context(), 1, 0, 100, 1<<20)
	must(t, err)
	if got := string(bytes.Join(events, []byte(" "))); got != want {
		t.Fatalf("events = %.80q, want %q", got, want)
	}
}

func wantError(t *testing.T, err error, path, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), cause) {
		t.Fatalf("error = %v, want one that names %s and says %q", err, path, cause)
	}
}

// execSQL changes a database as another program would.
func execSQL(t *testing.T, path, query string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.ExecContext(t.Context(), query)
	must(t, errors.Join(err, db.Close()))
}

// contents returns the mode and bytes of each file in a folder.
func contents(t *testing.T, folder string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(folder)
	must(t, err)
	files := map[string]string{}
	for _, e := range entries {
		info, err := e.Info()
		must(t, err)
		files[e.Name()] = info.Mode().String()
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(filepath.Join(folder, e.Name()))
			must(t, err)
			files[e.Name()] += string(data)
		}
	}
	return files
}

func TestConformance(t *testing.T) {
	storetest.Conform(t, func(t *testing.T) store.Store { return open(t, newPath(t)) })
}

func TestReopenKeepsSessionsAndForgetsOwners(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	must(t, appendEvent(t.Context(), s, 0, "kept"))
	must(t, s.Renew(t.Context(), "worker", time.Hour))
	must(t, s.Close())

	s = open(t, path)
	wantEvents(t, s, "kept")
	due, err := s.Heads(t.Context(), store.Query{DueBy: time.Now()})
	if err != nil || len(due) != 1 {
		t.Fatalf("due = %v, %v; want the session of the forgotten owner", due, err)
	}
}

func TestPathIsTakenLiterallyAndCloseLeavesOneFile(t *testing.T) {
	names := []string{"a b.db", "a#b.db", "100%.db", "a%20b.db", "é&=.db"}
	if runtime.GOOS != "windows" {
		names = append(names, "a?mode=memory", "./:memory:", "./file:a.db")
	}
	for _, name := range names {
		t.Chdir(t.TempDir())
		s := open(t, name)
		must(t, appendEvent(t.Context(), s, 0, "kept"))
		wantEvents(t, s, "kept")
		must(t, s.Close())
		if files := contents(t, "."); len(files) != 1 || !strings.Contains(files[filepath.Base(name)], "kept") {
			t.Errorf("%q: want the event in that file and no other; there are %d", name, len(files))
		}
	}
}

func TestANameThatSQLiteWouldNotTakeForAFileIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{":memory:", "file:a.db"} {
		_, err := sqlite.Open(t.Context(), name)
		wantError(t, err, name, "path of a file")
	}
}

func TestSecondOpenIsLockedOut(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	ways := []string{path, path}
	if runtime.GOOS != "windows" {
		fileLink, folderLink := newPath(t), newPath(t)
		must(t, os.Symlink(path, fileLink))
		must(t, os.Symlink(filepath.Dir(path), folderLink))
		ways = append(ways, fileLink, filepath.Join(folderLink, filepath.Base(path)))
	}
	for _, way := range ways {
		if _, err := sqlite.Open(t.Context(), way); !errors.Is(err, sqlite.ErrLocked) {
			t.Fatalf("Open(%s) = %v, want ErrLocked", way, err)
		}
	}
	must(t, appendEvent(t.Context(), s, 0, "kept"))
	must(t, s.Close())
	wantEvents(t, open(t, ways[len(ways)-1]), "kept")
}

func TestRefusedFilesAreLeftAlone(t *testing.T) {
	ours := func(t *testing.T, path string) { must(t, open(t, path).Close()) }
	for _, c := range []struct {
		name, cause string
		make        func(t *testing.T, path string)
	}{
		{"text", "not a SQLite database", func(t *testing.T, path string) { must(t, os.WriteFile(path, []byte("notes"), 0o644)) }},
		{"folder", "is a folder", func(t *testing.T, path string) { must(t, os.Mkdir(path, 0o700)) }},
		{"unmarked", "another program's", func(t *testing.T, path string) { execSQL(t, path, "CREATE TABLE t (x)") }},
		{"marked", "another program's", func(t *testing.T, path string) { execSQL(t, path, "PRAGMA application_id = 7") }},
		{"newer", "newer version", func(t *testing.T, path string) {
			ours(t, path)
			execSQL(t, path, "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)")
		}},
		{"cut in the header", "damaged", func(t *testing.T, path string) {
			ours(t, path)
			must(t, os.Truncate(path, 50))
		}},
		{"cut short", "damaged", func(t *testing.T, path string) {
			ours(t, path)
			must(t, os.Truncate(path, 8192))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := newPath(t)
			c.make(t, path)
			before := contents(t, filepath.Dir(path))
			_, err := sqlite.Open(t.Context(), path)
			wantError(t, err, path, c.cause)
			if !cmp.Equal(before, contents(t, filepath.Dir(path))) {
				t.Error("Open changed the folder")
			}
		})
	}
}

func TestMissingFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "test.db")
	_, err := sqlite.Open(t.Context(), path)
	wantError(t, err, path, "does not exist; create it")
	if _, err := os.Stat(filepath.Dir(path)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder: %v, want it still missing", err)
	}
}

func TestDamageFoundAfterOpenIsNamed(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	// Long enough to fill a page of its own, which opening has no need to read.
	must(t, appendEvent(t.Context(), s, 0, "needle"+strings.Repeat(".", 3000)))
	must(t, appendEvent(t.Context(), s, 1, strings.Repeat(".", 3000)))
	must(t, s.Close())
	data, err := os.ReadFile(path)
	must(t, err)
	const pageSize = 4096
	clear(data[bytes.LastIndex(data, []byte("needle"))/pageSize*pageSize:][:pageSize])
	must(t, os.WriteFile(path, data, 0o600))

	s = open(t, path)
	_, err = s.Read(t.Context(), 1, 0, 10, 100)
	wantError(t, err, path, "damaged")
	_, err = s.Commit(t.Context(), [][]store.Write{{{Head: store.Head{ID: "a", Log: 1}, Expect: 2, Delete: true}}})
	wantError(t, err, path, "damaged")
}

func TestChecksAndRefusalsWriteNothing(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	must(t, appendEvent(t.Context(), s, 0, "one"))
	before, err := os.ReadFile(path + "-wal")
	must(t, err)

	head := store.Head{ID: "a", Log: 1}
	refused, err := s.Commit(t.Context(), [][]store.Write{{{Head: head, Expect: 1}}, {{Head: head, Expect: 5, Events: [][]byte{{1}}}}})
	if err != nil || refused[0] != nil || refused[1] == nil {
		t.Fatalf("Commit = %v, %v; want the second refused", refused, err)
	}
	after, err := os.ReadFile(path + "-wal")
	must(t, err)
	if !bytes.Equal(before, after) {
		t.Error("the write-ahead log changed")
	}
}

func TestMalformedWritesApplyNothing(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	a, b, events := store.Head{ID: "a", Log: 1}, store.Head{ID: "b", Log: 2}, [][]byte{{1}}
	for cause, tx := range map[string][]store.Write{
		"both deletes":          {{Head: b, Events: events, Delete: true}},
		"no event to create":    {{Head: b, Put: map[string][]byte{"k": {1}}}},
		"no positive Log":       {{Head: store.Head{ID: "b"}, Events: events}},
		"empty value":           {{Head: b, Events: events, Put: map[string][]byte{"k": {}}}},
		"second in its":         {{Head: b}, {Head: b}},
		"another session's Log": {{Head: b}, {Head: store.Head{ID: "c", Log: 1}, Events: events}},
	} {
		_, err := s.Commit(t.Context(), [][]store.Write{{{Head: a, Events: events}}, tx})
		wantError(t, err, path, cause)
		wantEvents(t, s, "")
	}
}

func TestEndedContextCommitsNothing(t *testing.T) {
	s := open(t, newPath(t))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := appendEvent(ctx, s, 0, "lost"); !errors.Is(err, context.Canceled) {
		t.Fatalf("Commit = %v, want context.Canceled", err)
	}
	must(t, appendEvent(t.Context(), s, 0, "kept"))
}
