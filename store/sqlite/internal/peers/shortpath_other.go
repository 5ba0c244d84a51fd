//go:build !linux

package peers

import (
	"os"
	"path/filepath"
)

// withShortPath calls f with a short path that leads to folder until f returns.
func withShortPath(folder string, f func(short string)) {
	private, err := os.MkdirTemp("", "steerway")
	if err != nil {
		return
	}
	defer os.RemoveAll(private)
	if link := filepath.Join(private, "l"); os.Symlink(folder, link) == nil {
		f(link)
	}
}
