package workspace

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

var (
	errChanged = errors.New("somebody else changed it just now, and their change stands; read it again")
	// errNotAlike says that a new file cannot be given the owner or attributes of the old.
	errNotAlike = errors.New("its owner or attributes cannot be kept")
)

// replace renames a new file over the old, which leaves one content or the other also in
// a crash. A failure may leave new, empty folders, and a crash a temporary file. Where a
// new file would lose hard links, the owner or attributes, the old one is overwritten.
func (c *change) replace(ctx context.Context, content []byte) error {
	f, dir := c.folder, filepath.Dir(c.path)
	if c.info != nil && linkCount(c.info) > 1 {
		return c.overwrite(ctx, content)
	}
	if err := f.makeFolders(dir); err != nil {
		return fmt.Errorf("the folder of %s cannot be made: %w", c, cause(err))
	}
	temp := c.newTemp()
	err := c.createLike(temp, content)
	if err == nil {
		err = c.ifUnchanged(ctx, func() error { return f.root.Rename(temp, c.path) })
	}
	if err != nil {
		_ = f.root.Remove(temp)
		if errors.Is(err, errNotAlike) {
			return c.overwrite(ctx, content)
		}
		return fmt.Errorf("%s was not written: %w", c, cause(err))
	}
	if err := f.syncFolder(dir); err != nil {
		return fmt.Errorf("%s was written, but may not survive a power cut: %w", c, cause(err))
	}
	return nil
}

// tempPrefix begins the names of the file's temporary files, so that a rewind can find those
// that a crash has left.
func (t target) tempPrefix() string {
	return fmt.Sprintf(".steerway-%08x-", nameHash(filepath.Base(t.path)))
}

func (t target) newTemp() string {
	return filepath.Join(filepath.Dir(t.path), t.tempPrefix()+rand.Text()+".tmp")
}

// ifUnchanged runs write if the file is still as it was read. Storing the earlier content
// takes long enough for an editor, or another Steerway process, to save the file.
func (c *change) ifUnchanged(ctx context.Context, write func() error) error {
	f, dir := c.folder, filepath.Dir(c.path)
	folder, err := f.root.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := lockFolder(ctx, folder); err != nil {
		return err
	}
	// A link in the place of a folder would lead to a file that was never judged.
	path := filepath.Join(f.real, dir)
	if real, err := filepath.EvalSymlinks(path); err != nil || !sameName(real, path) {
		return errChanged
	}
	if c.info == nil {
		if _, err := f.root.Lstat(c.path); !errors.Is(err, fs.ErrNotExist) {
			return errChanged
		}
		return write()
	}
	content, readErr := f.readWhole(c.target)
	now, err := f.root.Lstat(c.path)
	if readErr != nil || err != nil || !bytes.Equal(content, c.content) ||
		!os.SameFile(now, c.info) || now.Size() != c.info.Size() || !now.ModTime().Equal(c.info.ModTime()) || now.Mode() != c.info.Mode() {
		return errChanged
	}
	return write()
}

// createLike makes a file with the permissions, owner and attributes of the old one.
func (c *change) createLike(path string, content []byte) error {
	mode := fs.FileMode(0o666)
	if c.info != nil || c.mode != 0 {
		mode = 0o600
	}
	file, err := c.folder.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer file.Close()
	if c.info != nil {
		old, err := c.folder.open(c.target)
		if err != nil {
			return errChanged
		}
		defer old.Close()
		if copyAttributes(file, old, c.info) != nil || file.Chmod(c.info.Mode().Perm()) != nil {
			return errNotAlike
		}
	} else if c.mode != 0 {
		if err := file.Chmod(c.mode); err != nil {
			return err
		}
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Sync()
}

// overwrite is not atomic, but the session already holds both contents.
func (c *change) overwrite(ctx context.Context, content []byte) error {
	err := c.ifUnchanged(ctx, func() error {
		file, err := c.folder.root.OpenFile(c.path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err != nil || !os.SameFile(info, c.info) {
			return errChanged
		}
		if err = setContent(file, content); err != nil && setContent(file, c.content) != nil {
			return fmt.Errorf("%w; it may be damaged, and the session has its earlier content", cause(err))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s was not written: %w", c, cause(err))
	}
	return nil
}

func setContent(file *os.File, content []byte) error {
	if _, err := file.WriteAt(content, 0); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(content))), file.Sync())
}

func (f *folder) makeFolders(dir string) error {
	if _, err := f.root.Stat(dir); dir == "." || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := f.makeFolders(parent); err != nil {
		return err
	}
	if err := f.root.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return f.syncFolder(parent)
}

func (f *folder) syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	file, err := f.root.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
