//go:build unix

// Package gobuild builds the programs that tests run.
package gobuild

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Program builds a main package or file, and puts the program at path.
//
// "go build" would link it anew for each caller, which takes seconds. "go run" keeps what it
// links in the build cache, and leaves out the debug information.
func Program(source, path string) error {
	if out, err := exec.Command("go", "run", "-exec", "cp", source, path).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build %s: %w\n%s", source, err, out)
	}
	return nil
}

// moduleRoot is as seen from a package in internal/test.
const moduleRoot = "../../.."

// WatchSources makes the test cache notice a change anywhere in the module, of which it
// otherwise knows only what the test itself links. Call it from a test, not from TestMain:
// the cache follows the folders that are read while tests run.
var WatchSources = sync.OnceFunc(func() {
	// A folder that cannot be read holds no source of a program that was built.
	_ = filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != moduleRoot && entry.IsDir() && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		return nil
	})
})
