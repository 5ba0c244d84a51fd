//go:build linux || darwin

package workspace

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxAttribute = 64 << 10 // bytes of an extended attribute, and of all their names
	lockPatience = 5 * time.Second
)

func linkCount(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Nlink) }

// copyAttributes gives a new file the owner, group and extended attributes of the old
// one. On Linux those include its access list.
func copyAttributes(file, old *os.File, info fs.FileInfo) error {
	owner := info.Sys().(*syscall.Stat_t)
	if err := file.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		return err
	}
	wanted, err := attributesOf(old)
	if err != nil {
		return err
	}
	inherited, err := attributesOf(file)
	for name := range inherited {
		if _, keep := wanted[name]; !keep {
			err = errors.Join(err, unix.Fremovexattr(int(file.Fd()), name))
		}
	}
	for name, value := range wanted {
		if has, ok := inherited[name]; !ok || !bytes.Equal(has, value) {
			err = errors.Join(err, unix.Fsetxattr(int(file.Fd()), name, value, 0))
		}
	}
	return err
}

func attributesOf(file *os.File) (map[string][]byte, error) {
	buffer := make([]byte, maxAttribute)
	n, err := unix.Flistxattr(int(file.Fd()), buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	attributes := map[string][]byte{}
	for name := range strings.SplitSeq(string(buffer[:n]), "\x00") {
		// Privileges that were granted to one content must not pass to another.
		if name == "" || name == "security.capability" {
			continue
		}
		if n, err = unix.Fgetxattr(int(file.Fd()), name, buffer); err != nil {
			return nil, err
		}
		attributes[name] = bytes.Clone(buffer[:n])
	}
	return attributes, nil
}

// lockFolder keeps other Steerway processes from changing a file of the folder until it
// is closed. A file system without locks is no error.
func lockFolder(ctx context.Context, folder *os.File) error {
	for deadline := time.Now().Add(lockPatience); ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if !errors.Is(unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.New("another program keeps its folder locked; try again later")
		}
	}
	return ctx.Err()
}

func checkWriteAccess(path string) error { return unix.Access(path, unix.W_OK) }
