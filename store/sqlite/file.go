package sqlite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const (
	ownerOnly = 0o600

	// The layout of a database's first bytes: https://sqlite.org/fileformat.html
	headerSize          = 100
	headerMagic         = "SQLite format 3\x00"
	applicationIDOffset = 68

	applicationID = 0x53745779 // "StWy"
)

// resolve follows symbolic links, so that every way to the file leads to one
// lock. The file itself need not exist.
func resolve(path string) (string, error) {
	if path == "" {
		return "", errNoPath
	}
	if strings.EqualFold(path, ":memory:") || strings.HasPrefix(path, "file:") {
		return "", errors.New("it takes the path of a file, not a URI or :memory:; for a test, put the file in a temporary folder")
	}
	file, err := filepath.EvalSymlinks(path)
	if err == nil {
		info, err := os.Stat(file)
		if err != nil {
			return "", err
		}
		if !info.Mode().IsRegular() {
			return "", errNotFile
		}
		return filepath.Abs(file)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if target, err := os.Readlink(path); err == nil {
		return "", fmt.Errorf("it is a link to %s, which does not exist; restore that file or remove the link", target)
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the folder %s does not exist; create it first (%w)", filepath.Dir(path), fs.ErrNotExist)
	}
	if err != nil {
		return "", err
	}
	return filepath.Abs(filepath.Join(folder, filepath.Base(path)))
}

// lock takes a file beside the database, because on macOS and Windows a lock on
// the database itself would clash with SQLite's own.
func lock(file string, try func(*flock.Flock) (bool, error)) (*flock.Flock, error) {
	l := flock.New(file + "-lock")
	ok, err := try(l)
	if err != nil {
		return nil, err
	}
	if !ok {
		return nil, ErrLocked
	}
	// The last holder may have removed the file after we opened it, and a lock
	// on a removed file keeps nobody out.
	held, heldErr := l.Stat()
	named, namedErr := os.Stat(l.Path())
	if heldErr != nil || namedErr != nil || !os.SameFile(held, named) {
		return nil, errors.Join(ErrLocked, l.Unlock())
	}
	return l, nil
}

func unlock(l *flock.Flock) error {
	_ = os.Remove(l.Path()) // Windows refuses, and a leftover does no harm.
	return l.Unlock()
}

// identify creates file if it is missing, and refuses one that is not ours. It
// reads the header itself, since SQLite would replay another program's journal.
// No other store may have it open: closing the file drops the locks of any
// connection that this process has to it.
func identify(file string) (empty bool, err error) {
	f, err := os.OpenFile(file, os.O_RDWR|os.O_CREATE, ownerOnly)
	if err != nil {
		return false, err
	}
	header, err := io.ReadAll(io.LimitReader(f, headerSize))
	if err = errors.Join(err, f.Close()); err != nil {
		return false, err
	}
	switch {
	case len(header) == 0:
		return true, nil
	case !bytes.HasPrefix(header, []byte(headerMagic)):
		return false, errNotSQLite
	case len(header) < headerSize:
		return false, errors.New(causeDamaged)
	case binary.BigEndian.Uint32(header[applicationIDOffset:]) != applicationID:
		return false, errForeign
	}
	return false, nil
}

// eachFile calls f on the database and on those of its companions that exist.
func eachFile(file string, f func(name string) error) error {
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		if err := f(file + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
