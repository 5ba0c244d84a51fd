package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/steerway/steerway"
)

const maxPath = 4096 // bytes

// Taken as relative paths, these would make folders named "~" or "file:".
var (
	homePath = regexp.MustCompile(`^~$|^(~[\w.-]*|\$HOME|\$\{HOME\})[/\\]`)
	urlPath  = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:[/\\]`)
)

// folder is the workspace of one call.
type folder struct {
	root *os.Root
	// dir is its path as given, and real the same with links resolved.
	dir, real string
	// protect holds the paths, and protected what is at them now.
	protect   []string
	protected protection
	// call is nil unless a tool is running.
	call *steerway.Call
	// links is nil until the other names of a file are needed.
	links *linkIndex
}

// target is something in the workspace that a tool may reach.
type target struct {
	path string // relative to the workspace
	info fs.FileInfo
}

func (t target) String() string { return printable(filepath.ToSlash(t.path)) }

func realFolder(dir string) (string, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return "", fmt.Errorf("the workspace cannot be opened: %w; name a folder that exists", err)
	}
	if !info.IsDir() {
		return "", fmt.Errorf("the workspace %q is a file; name a folder", dir)
	}
	return filepath.EvalSymlinks(dir)
}

func openFolder(dir string, protect []string) (*folder, error) {
	real, err := realFolder(dir)
	if err != nil {
		return nil, err
	}
	protected, err := identify(protect)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(real)
	if err != nil {
		return nil, fmt.Errorf("the workspace cannot be opened: %w", err)
	}
	return &folder{root: root, dir: dir, real: real, protect: protect, protected: protected}, nil
}

// find checks a path that a model gave, without opening it: to open a device
// can have effects, and to close a database file drops this process's locks.
func (f *folder) find(name string) (target, error) {
	path, info, err := f.stat(name)
	if err != nil {
		return target{}, err
	}
	if info == nil {
		return target{}, f.missingError(name, path, "list_files shows what does")
	}
	covered, err := f.protected.covers(filepath.Join(f.real, path))
	if err != nil {
		return target{}, fmt.Errorf("%q cannot be reached: %w", name, cause(err))
	}
	if covered || f.protected.has(info) {
		return target{}, protectedError(name)
	}
	return target{path, info}, nil
}

// stat confines name to the workspace. info is nil if nothing is there.
func (f *folder) stat(name string) (path string, info fs.FileInfo, err error) {
	switch {
	case len(name) > maxPath:
		return "", nil, fmt.Errorf("the path has %d bytes; the limit is %d", len(name), maxPath)
	case homePath.MatchString(name):
		return "", nil, fmt.Errorf("%q begins with a shell's name for a home folder, which file tools do not expand; give a path within %q", name, f.dir)
	case urlPath.MatchString(name) && !filepath.IsAbs(name):
		return "", nil, fmt.Errorf("%q is a URL, or a path of another system; give a plain path within %q", name, f.dir)
	}
	path, inside := f.relative(name)
	if !inside {
		return "", nil, fmt.Errorf("%q is outside the workspace; give a path within %q", name, f.dir)
	}
	info, err = f.root.Stat(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return path, info, nil
	}
	// os.Root refuses a link with an error of its own, not the system's.
	if _, isSystem := errors.AsType[syscall.Errno](err); isSystem {
		return "", nil, fmt.Errorf("%q cannot be reached: %w", name, cause(err))
	}
	if at, err := locate(filepath.Join(f.real, path)); err == nil {
		if direct, inside := f.relative(at.path()); inside {
			return "", nil, fmt.Errorf("%q leads through a link whose target is an absolute path, or climbs out of the workspace and back; such a link is not followed, so use %q", name, filepath.ToSlash(direct))
		}
	}
	return "", nil, fmt.Errorf("%q cannot be reached: %w; only relative links that stay inside the workspace are followed", name, cause(err))
}

func (f *folder) relative(name string) (path string, inside bool) {
	if !filepath.IsAbs(name) {
		path = filepath.Clean(name)
		return path, filepath.IsLocal(path)
	}
	for _, dir := range []string{f.dir, f.real} {
		if path, err := filepath.Rel(dir, name); err == nil && filepath.IsLocal(path) {
			return path, true
		}
	}
	return "", false
}

// open opens the very file that was checked. Should a pipe have taken its
// place, O_NONBLOCK keeps that from hanging.
func (f *folder) open(t target) (*os.File, error) {
	if f.isDatabaseInUse(t) {
		return nil, binaryError(t)
	}
	file, err := f.root.OpenFile(t.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be opened: %w", t, cause(err))
	}
	if info, err := file.Stat(); err != nil || !os.SameFile(info, t.info) || info.Mode().Type() != t.info.Mode().Type() {
		file.Close()
		return nil, fmt.Errorf("%s was replaced while it was being opened; try again", t)
	}
	return file, nil
}

// cause drops the system call and path from an error about a file.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// printable quotes a name that would not stay one line of text.
func printable(name string) string {
	if quoted := fmt.Sprintf("%q", name); strings.Trim(quoted, `"`) != name {
		return quoted
	}
	return name
}
