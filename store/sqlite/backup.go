package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Backup copies the database at path, as it is at one moment, to the new file
// target, which only its owner can read. The database may be in use, here or in
// another process. Target appears whole and synced or not at all, and is never
// overwritten; its file system must have hard links.
func Backup(ctx context.Context, path, target string) error {
	return (&Store{path: path}).failed("back up", backup(ctx, path, target))
}

func backup(ctx context.Context, path, target string) error {
	file, err := resolve(path)
	if err != nil {
		return err
	}
	if _, err := os.Stat(file); err != nil {
		return err
	}
	if _, err := os.Lstat(target); err == nil {
		return fmt.Errorf("%s exists already; name a new file", target)
	}
	// SQLite would take a relative name that starts with "file:" for a URI.
	if target, err = filepath.Abs(target); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(target), ".steerway-backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	db, err := pool(file, 1, nil)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", temp.Name())
	if err = errors.Join(err, db.Close(), temp.Sync()); err != nil {
		return err
	}
	// Unlike a rename, a link fails if target has appeared meanwhile.
	if err = os.Link(temp.Name(), target); err != nil || runtime.GOOS == "windows" {
		return err
	}
	folder, err := os.Open(filepath.Dir(target))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
