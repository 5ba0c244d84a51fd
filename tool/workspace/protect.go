package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const maxProtected = 10_000

// protection holds the identity of every protected file and folder, which
// neither a link nor another spelling changes.
type protection []fs.FileInfo

// identify runs for each call, since protected files come and go. It takes in
// all that a folder holds, since a hard link does not show its other names.
func identify(paths []string) (protection, error) {
	var p protection
	for _, path := range paths {
		if err := p.add(path); err != nil {
			return nil, fmt.Errorf("file tools are off until the protected files can be examined: %w", err)
		}
	}
	return p, nil
}

func (p *protection) add(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || p.has(info) {
		return err
	}
	if len(*p) == maxProtected {
		return fmt.Errorf("there are more than %d; keep other files out of the protected folders", maxProtected)
	}
	*p = append(*p, info)
	if !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(path)
	// A folder that this process may not list, such as a volume's lost+found,
	// is still protected as a whole by covers.
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for _, entry := range entries {
		if err := p.add(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (p protection) has(info fs.FileInfo) bool {
	return slices.ContainsFunc(p, func(other fs.FileInfo) bool { return os.SameFile(info, other) })
}

// covers reports whether path leads into a protected folder, which also holds
// for a file made there since identify ran.
func (p protection) covers(path string) (bool, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false, err
	}
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		info, err := os.Stat(parent)
		if err != nil {
			return false, err
		}
		if p.has(info) {
			return true, nil
		}
	}
	return false, nil
}

// reserves reports whether at is protected, or would be if it existed.
func (f *folder) reserves(at location) (bool, error) {
	info, err := os.Stat(at.existing)
	if err != nil {
		return false, err
	}
	if covered, err := f.protected.covers(at.existing); err != nil || covered || f.protected.has(info) {
		return true, err
	}
	for _, path := range f.protect {
		other, err := locate(path)
		if err != nil {
			return false, err
		}
		if collides, err := at.collides(other); err != nil || collides {
			return true, err
		}
	}
	return false, nil
}

func protectedError(name string) error {
	return fmt.Errorf("%q is protected, so file tools cannot reach it; work with other files", name)
}
