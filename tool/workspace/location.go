package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const maxLinks = 40 // to things that do not exist, in one path

// location is where a path leads, whether or not anything is there.
type location struct {
	existing string // absolute, and free of links
	missing  string // relative to existing; empty if nothing is missing
}

func (l location) path() string { return filepath.Join(l.existing, l.missing) }

// locate follows every link of an absolute path, also one whose target is
// missing.
func locate(path string) (location, error) {
	var missing string
	for links := 0; links <= maxLinks; {
		existing, err := filepath.EvalSymlinks(path)
		parent := filepath.Dir(path)
		if !errors.Is(err, fs.ErrNotExist) || parent == path {
			return location{existing, missing}, err
		}
		link, err := os.Readlink(path)
		if err != nil {
			path, missing = parent, filepath.Join(filepath.Base(path), missing)
			continue
		}
		if !filepath.IsAbs(link) {
			if parent, err = filepath.EvalSymlinks(parent); err != nil {
				return location{}, err
			}
			link = filepath.Join(parent, link)
		}
		path = filepath.Clean(link)
		links++
	}
	return location{}, errors.New("too many links")
}

// collides reports whether a file at l would take the place of other, which is
// missing, or of a folder above it, or would lie under it. It ignores letter
// case, as some file systems do.
func (l location) collides(other location) (bool, error) {
	const separator = string(filepath.Separator)
	mine, theirs := strings.ToLower(l.missing)+separator, strings.ToLower(other.missing)+separator
	if !strings.HasPrefix(mine, theirs) && !strings.HasPrefix(theirs, mine) {
		return false, nil
	}
	here, err := os.Stat(l.existing)
	if err != nil {
		return false, err
	}
	there, err := os.Stat(other.existing)
	return err == nil && os.SameFile(here, there), err
}
