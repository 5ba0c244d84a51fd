package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

const writeDescription = "Make a file of the workspace, with any missing folders, or replace all of one. To change a part, use edit_file."

const maxFile = 8 << 20 // bytes of a file that is written or edited

type writeInput struct {
	Path    string `json:"path" jsonschema:"The file, relative to the workspace."`
	Content string `json:"content" jsonschema:"All of its text."`
}

func writeFile(ctx context.Context, f *folder, in writeInput) (string, error) {
	t, unlock, err := f.lockForWriting(in.Path)
	if err != nil {
		return "", err
	}
	defer unlock()
	// read_file hides the mark, so the model cannot know to repeat it.
	var kept string
	if !strings.HasPrefix(in.Content, bom) && f.hasBOM(t) {
		in.Content, kept = bom+in.Content, ", keeping its byte order mark"
	}
	if err := f.replace(ctx, t, in.Content); err != nil {
		return "", err
	}
	if t.info == nil {
		return fmt.Sprintf("Created %s (%d bytes).", t, len(in.Content)), nil
	}
	return fmt.Sprintf("Replaced %s (%d bytes)%s.", t, len(in.Content), kept), nil
}

// hasBOM is false for a file that cannot be read, which may still be written.
func (f *folder) hasBOM(t target) bool {
	if t.info == nil {
		return false
	}
	file, err := f.open(t)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(bom))))
	return string(head) == bom
}

// fileLocks put this process's changes to a file in order, whichever session,
// agent or link they come through.
var fileLocks [64]sync.Mutex

// lockForWriting follows name to the file that a write replaces. The target's
// info is nil if there is none yet.
func (f *folder) lockForWriting(name string) (t target, unlock func(), err error) {
	path, _, err := f.stat(name)
	if err != nil {
		return target{}, nil, err
	}
	if path == "." || os.IsPathSeparator(name[len(name)-1]) {
		return target{}, nil, fmt.Errorf("%q names a folder; give the path of a file", name)
	}
	at, err := locate(filepath.Join(f.real, path))
	if err != nil {
		return target{}, nil, fmt.Errorf("%q cannot be reached: %w", name, cause(err))
	}
	path, inside := f.relative(at.path())
	if !inside {
		return target{}, nil, fmt.Errorf("%q is outside the workspace; give a path within %q", name, f.dir)
	}
	// Some file systems ignore letter case.
	lock := &fileLocks[crc32.ChecksumIEEE([]byte(strings.ToLower(at.path())))%uint32(len(fileLocks))]
	lock.Lock()
	if t, err = f.writable(name, path, at); err != nil {
		lock.Unlock()
		return target{}, nil, err
	}
	return t, lock.Unlock, nil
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

// replace leaves the old content or the new, also in a crash. A failure may
// leave new, empty folders, and a crash a temporary file.
func (f *folder) replace(ctx context.Context, t target, content string) error {
	if len(content) > maxFile {
		return fmt.Errorf("%s would have %d bytes and the limit is %d; split it into smaller files", t, len(content), maxFile)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	dir := filepath.Dir(t.path)
	if err := f.makeFolders(dir); err != nil {
		return fmt.Errorf("the folder of %s cannot be made: %w", t, cause(err))
	}
	temp := filepath.Join(dir, ".steerway-"+rand.Text()+".tmp")
	err := f.create(temp, content, t.info)
	if err == nil {
		err = f.root.Rename(temp, t.path)
	}
	if err != nil {
		_ = f.root.Remove(temp)
		return fmt.Errorf("%s cannot be written, and is unchanged: %w", t, cause(err))
	}
	if err := f.syncFolder(dir); err != nil {
		return fmt.Errorf("%s was written, but may not survive a power cut: %w", t, cause(err))
	}
	return nil
}

// create gives the file the permissions of like, unless that is nil.
func (f *folder) create(path, content string, like fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	if like != nil {
		mode = like.Mode().Perm()
	}
	file, err := f.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	if like != nil {
		if err := file.Chmod(mode); err != nil { // the umask may have narrowed it
			return err
		}
	}
	return file.Sync()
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
