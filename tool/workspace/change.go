package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/aymanbagabas/go-udiff"

	"github.com/steerway/steerway"
)

// change is a write or an edit of one file, from reading it to replacing it. The
// target's info is nil if there is no file yet.
type change struct {
	target
	folder *folder
	unlock func()
	// content is what the file held when the change began, and before the same as text.
	content []byte
	before  document
	// known says that the model knew all of that content when it asked for the change.
	known bool
	// mode has the permissions for a file that does not exist yet. Zero leaves them to the umask.
	mode fs.FileMode
}

// fileLocks put this process's changes to a file in order, whichever session,
// agent or link they come through.
var fileLocks [64]sync.Mutex

func lockFile(at location) (unlock func()) {
	lock := &fileLocks[nameHash(at.path())%uint32(len(fileLocks))]
	lock.Lock()
	return lock.Unlock
}

// nameHash ignores letter case, as some file systems do.
func nameHash(name string) uint32 { return crc32.ChecksumIEEE([]byte(strings.ToLower(name))) }

// beginChange locks and reads the file that name leads to.
func (f *folder) beginChange(name string) (*change, error) {
	path, at, err := f.destination(name)
	if err != nil {
		return nil, err
	}
	c := &change{folder: f, unlock: lockFile(at)}
	if err := c.load(name, path, at); err != nil {
		c.unlock()
		return nil, err
	}
	return c, nil
}

func (c *change) load(name, path string, at location) (err error) {
	f := c.folder
	if c.target, err = f.writable(name, path, at); err != nil {
		return err
	}
	why, err := f.judgeWrite(name, c.target)
	if err != nil {
		return err
	}
	if err := f.checkApproved(why); err != nil || c.info == nil {
		return err
	}
	if c.content, err = f.readWhole(c.target); err != nil {
		return err
	}
	if c.before, err = decode(c.content, c.target); err != nil {
		return err
	}
	c.known, err = f.call.KnowsFile(at.path(), digestOf(c.content))
	return err
}

func (f *folder) readWhole(t target) ([]byte, error) {
	file, err := f.open(t)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAll(file, t)
}

// commit stores the file's earlier content with the session, then replaces it, and
// returns the new content.
func (c *change) commit(ctx context.Context, after document) ([]byte, error) {
	content, err := after.encode(after.text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the text does not fit the encoding of %s: %w", c, err)
	case len(content) > maxFile:
		return nil, fmt.Errorf("%s would have %d bytes and the limit is %d; split it into smaller files", c, len(content), maxFile)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case c.info != nil && bytes.Equal(content, c.content):
		return content, nil
	}
	edit := steerway.FileEdit{Path: filepath.Join(c.folder.real, c.path), Name: filepath.ToSlash(c.path), Before: c.content, After: content, Diff: c.diff(after)}
	if c.info != nil {
		edit.Mode = c.info.Mode()
	}
	if err := c.folder.call.SaveFile(edit); err != nil {
		return nil, fmt.Errorf("%s is unchanged, since its earlier content could not be stored: %w", c, err)
	}
	if err := c.replace(ctx, content); err != nil {
		return nil, err
	}
	// An edit tells the model nothing about the rest of a file.
	if size := int64(len(content)); c.known || c.info == nil {
		c.folder.call.NoteFile(steerway.FileExcerpt{Path: edit.Path, Digest: digestOf(content), Size: size, To: size, Written: true})
	}
	return content, nil
}

// diff is for a person to read, so it shows line endings only if nothing else changed.
func (c *change) diff(after document) string {
	from, to := c.before.text, after.text
	if withLF(from) != withLF(to) {
		from, to = withLF(from), withLF(to)
	}
	label := "a/" + c.String()
	if c.info == nil {
		label = "/dev/null"
	}
	return strings.ToValidUTF8(udiff.Unified(label, "b/"+c.String(), from, to), "\uFFFD")
}

// destination follows name to the file that a write replaces or makes.
func (f *folder) destination(name string) (path string, at location, err error) {
	if path, _, err = f.stat(name); err != nil {
		return "", at, err
	}
	if path == "." || os.IsPathSeparator(name[len(name)-1]) {
		return "", at, fmt.Errorf("%q names a folder; give the path of a file", name)
	}
	if at, err = locate(filepath.Join(f.real, path)); err != nil {
		return "", at, fmt.Errorf("%q cannot be reached: %w", name, cause(err))
	}
	path, inside := f.relative(at.path())
	if !inside {
		return "", at, fmt.Errorf("%q is outside the workspace; give a path within %q", name, f.dir)
	}
	return path, at, nil
}

func (f *folder) writable(name, path string, at location) (target, error) {
	reserved, err := f.reserves(at)
	if err != nil {
		return target{}, fmt.Errorf("%q cannot be reached: %w", name, cause(err))
	}
	if reserved {
		return target{}, protectedError(name)
	}
	info, err := f.root.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return target{path: path}, nil
	case err != nil:
		return target{}, fmt.Errorf("%q cannot be reached: %w", name, cause(err))
	case info.IsDir():
		return target{}, fmt.Errorf("%q is a folder; give the path of a file", name)
	case !info.Mode().IsRegular():
		return target{}, fmt.Errorf("%q is a pipe, socket or device; only regular files can be written", name)
	case f.isDatabaseInUse(target{path, info}):
		return target{}, binaryError(target{path, info})
	case info.Mode().Perm()&0o222 == 0 || f.deniesWriting(path):
		// A rename would replace it all the same.
		return target{}, fmt.Errorf("%q is read-only for the account that Steerway runs as; ask the user before you make it writable", name)
	}
	return target{path, info}, nil
}

// deniesWriting asks the system, which also knows of groups and access lists.
// Other failures, as for a program that is running, do not hinder a rename.
func (f *folder) deniesWriting(path string) bool {
	file, err := f.root.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		file.Close()
	}
	return errors.Is(err, fs.ErrPermission)
}
