package workspace_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/steerway/steerway/store/sqlite"
)

func TestFileToolsLeaveTheLocksOfThisProcesssDatabase(t *testing.T) {
	s := newSession(t, map[string]string{"a.txt": "TODO\n"})
	db, err := sqlite.Open(t.Context(), s.path("app.db"))
	must(t, err)
	defer db.Close()
	must(t, os.Symlink("app.db", s.path("link")))
	var files []*os.File
	for _, name := range []string{"app.db", "app.db-shm"} {
		file, err := os.Open(s.path(name))
		must(t, err)
		defer file.Close() // only at the end, since this too drops the locks
		files = append(files, file)
	}

	if out, err := s.call(t.Context(), "search_files", args{"pattern": "TODO"}); err != nil || strings.TrimSpace(out) != "a.txt:1:TODO" {
		t.Errorf("the search gave %q, %v", out, err)
	}
	for _, path := range []string{"app.db", "app.db-shm", "link"} {
		for tool, in := range map[string]args{
			"read_file":  {"path": path},
			"write_file": {"path": path, "content": "x"},
			"edit_file":  {"path": path, "old": "SQLite", "new": "x"},
		} {
			if _, err := s.call(t.Context(), tool, in); err == nil || !strings.Contains(err.Error(), "is binary") {
				t.Errorf("%s of %s: %v", tool, path, err)
			}
		}
	}
	for _, file := range files {
		// Unlike F_GETLK, this also sees the process's own locks.
		lock := unix.Flock_t{Type: unix.F_WRLCK}
		must(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock))
		if lock.Type == unix.F_UNLCK {
			t.Errorf("%s is no longer locked", file.Name())
		}
	}
}
