package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/steerway/steerway"
)

// restore is the [steerway.Tool.Restore] of write_file and edit_file. It asks for no approval,
// since the file gets only a content that it has had.
func (o Options) restore(ctx context.Context, file steerway.FileRestore) error {
	f, err := openFolder(o.dirOf(file.Workspace), o.Protect)
	if err != nil {
		return err
	}
	defer f.root.Close()
	path, at, err := f.destination(file.Path)
	if err != nil {
		return err
	}
	// The path had no link in it when the file was changed.
	if !sameName(at.path(), file.Path) {
		return fmt.Errorf("%q now leads through a link", file.Path)
	}
	c := &change{folder: f, unlock: lockFile(at), mode: file.Mode.Perm()}
	defer c.unlock()
	if c.target, err = f.writable(file.Path, path, at); err == nil {
		err = c.restore(ctx, file)
	}
	// After a shutdown the rewind is repeated, and may need the backup of a half-written file.
	if file.DryRun || ctx.Err() != nil {
		return err
	}
	for _, temp := range f.tempsOf(target{path: path}) {
		_ = f.root.Remove(temp.path) // one that stays does not change what became of the file
	}
	return err
}

func (c *change) restore(ctx context.Context, file steerway.FileRestore) (err error) {
	f := c.folder
	real := filepath.Join(f.real, c.path)
	names, hasAllNames := f.namesOf(c.path, real, c.info)
	if f.belongsToGit(real, names) {
		return fmt.Errorf("%s is now one of git's own files", c)
	}
	digest := ""
	if c.info != nil {
		if c.content, err = f.readWhole(c.target); err != nil {
			return err
		}
		digest = digestOf(c.content)
	}
	switch {
	case !slices.Contains(file.Expected, digest) && !c.isHalfRestored(file):
		return fmt.Errorf("somebody else has changed %s", c)
	case (c.info == nil) == (file.Content == nil) && bytes.Equal(c.content, file.Content):
		return nil
	case !hasAllNames && file.Content != nil:
		// That link may be somebody's backup, made since the change.
		return fmt.Errorf("%s has a hard link elsewhere, which would change with it", c)
	case file.DryRun:
		return f.checkFolderIsWritable(filepath.Dir(c.path))
	case file.Content == nil:
		if err := c.ifUnchanged(ctx, func() error { return f.root.Remove(c.path) }); err != nil {
			return fmt.Errorf("%s was not removed: %w", c, cause(err))
		}
		return f.syncFolder(filepath.Dir(c.path))
	}
	if err := c.backUp(); err != nil {
		return fmt.Errorf("%s was not written: %w", c, cause(err))
	}
	return c.replace(ctx, file.Content)
}

// backUp copies the file to a temporary one. The file may have to be overwritten in place, and
// only that copy lets [change.isHalfRestored] tell the result of a crash from a person's edit.
func (c *change) backUp() error {
	if c.info == nil {
		return nil
	}
	backup, err := c.folder.root.OpenFile(c.newTemp(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer backup.Close()
	return setContent(backup, c.content)
}

// isHalfRestored reports whether the file is what a crash leaves of overwriting it: the start of
// the content to restore, and then the rest of what it held before.
func (c *change) isHalfRestored(file steerway.FileRestore) bool {
	written := 0
	for written < min(len(c.content), len(file.Content)) && c.content[written] == file.Content[written] {
		written++
	}
	return c.info != nil && slices.ContainsFunc(c.folder.tempsOf(c.target), func(backup target) bool {
		old, err := c.folder.readWhole(backup)
		if err != nil || len(c.content) < len(old) || !bytes.Equal(c.content[written:], old[min(written, len(old)):]) {
			return false
		}
		// A temporary file may also hold the content to restore, or a part of either.
		return slices.Contains(file.Expected, digestOf(old)) && !bytes.Equal(old, file.Content)
	})
}

// tempsOf returns the temporary files beside a file that were made for it.
func (f *folder) tempsOf(t target) (temps []target) {
	dir, prefix := filepath.Dir(t.path), t.tempPrefix()
	entries, _ := fs.ReadDir(f.root.FS(), filepath.ToSlash(dir)) // a folder that is gone has none
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || !strings.HasSuffix(entry.Name(), ".tmp") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if info, err := f.root.Lstat(path); err == nil && info.Mode().IsRegular() && !f.protected.has(info) {
			temps = append(temps, target{path, info})
		}
	}
	return temps
}

// checkFolderIsWritable lets a dry run foresee that no file can be made or removed in a folder.
func (f *folder) checkFolderIsWritable(dir string) error {
	if err := checkWriteAccess(filepath.Join(f.real, dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
