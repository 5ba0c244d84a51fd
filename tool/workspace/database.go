package workspace

import (
	"os"
	"path/filepath"
	"strings"
)

// smallestPage divides the size of every SQLite database, and of its "-shm" file.
const smallestPage = 512

// isDatabaseInUse reports whether t is a SQLite database that has a write-ahead log, or that
// log's index. Neither may even be opened: this process may hold SQLite's locks on it, as for its
// own sessions, and closing any descriptor of a file drops them. The next process to use
// the database would then delete the log, and with it whatever this one commits afterwards.
func (f *folder) isDatabaseInUse(t target) bool {
	if !t.info.Mode().IsRegular() || t.info.Size()%smallestPage != 0 {
		return false
	}
	path, err := filepath.EvalSymlinks(filepath.Join(f.real, t.path))
	if err != nil {
		return false
	}
	database := strings.TrimSuffix(path, "-shm")
	_, noIndex := os.Lstat(database + "-shm")
	_, noLog := os.Lstat(database + "-wal")
	return noIndex == nil && noLog == nil
}
