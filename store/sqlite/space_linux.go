package sqlite

import (
	"os"

	"golang.org/x/sys/unix"
)

// freeSpace returns how many bytes the folder's file system has left.
func freeSpace(folder string) (int64, error) {
	var info unix.Statfs_t
	err := unix.Statfs(folder, &info)
	return int64(info.Bavail) * int64(info.Bsize), err //nolint:unconvert // the types differ by processor
}

func createUnnamed(folder string) (*os.File, error) {
	return os.OpenFile(folder, os.O_WRONLY|unix.O_TMPFILE, ownerOnly)
}

// allocate sets space aside for a file without writing to it.
func allocate(file *os.File, size int64) error { return unix.Fallocate(int(file.Fd()), 0, 0, size) }
