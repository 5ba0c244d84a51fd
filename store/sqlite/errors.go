package sqlite

import (
	"errors"
	"io/fs"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// ErrLocked refuses to open a database that is open already.
var ErrLocked = errors.New("it is in use; stop the process that has it open, or use another file")

var (
	errClosed    = errors.New("the store is closed")
	errNoPath    = errors.New("the path is empty; give the name of a file")
	errNotFile   = errors.New("it is a folder or a device; give the name of a file")
	errNotSQLite = errors.New("it is not a SQLite database; use another file")
	errForeign   = errors.New("it is another program's SQLite database; use another file")
)

const (
	causeDamaged  = "the file is damaged; restore it from a backup"
	causeFull     = "the disk is full; free some space and try again"
	causeIO       = "the disk is full or failing; check its free space, its quota and its health"
	causeReadOnly = "the file or its folder is read-only; allow writing there, or use another folder"
	causeBusy     = "another program is writing to it; close that program and try again"
)

// explain says what an error of SQLite or the system means to whoever runs the
// program, or nothing if it has nothing to add.
func explain(err error) string {
	switch {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return causeReadOnly
	case errors.Is(err, syscall.ENOSPC):
		return causeFull
	}
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return ""
	}
	const primaryCode = 0xff
	switch failure.Code() & primaryCode {
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return causeDamaged
	case sqlite3.SQLITE_FULL:
		return causeFull
	case sqlite3.SQLITE_IOERR:
		return causeIO
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM:
		return causeReadOnly
	case sqlite3.SQLITE_BUSY:
		return causeBusy
	}
	return ""
}
