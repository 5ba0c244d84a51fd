package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// toolFolders maps a folder in the home to the tool that creates it at its first use, which
// Landlock would leave unusable for that command.
var toolFolders = map[string]string{".cache": "sh", "go": "go", ".config/go": "go", ".npm": "npm", ".cargo": "cargo"}

// landlock allows everything that lies beside the way to a target. The folders on
// that way can be listed and get new folders, and no more, since a right to a
// folder holds for all below it. Targets in the workspace are left open for that
// reason, and exposure names them.
func (p *plan) landlock(targets []string) error {
	// The first version forbids moving a file to another folder, which builds do.
	if version, err := ll.LandlockGetABIVersion(); err != nil || version < 2 {
		return errors.New("it needs Linux 5.19 or later, with Landlock enabled")
	}
	dir, _ := route(p.Dir)
	targets = slices.DeleteFunc(targets, func(target string) bool { return within(target, dir) })
	leadsToTarget := func(path string) bool {
		return slices.ContainsFunc(targets, func(target string) bool { return within(target, path) })
	}
	if home, _ := route(os.Getenv("HOME")); home != "/" && leadsToTarget(home) {
		for folder, tool := range toolFolders {
			if _, err := exec.LookPath(tool); err == nil {
				_ = os.MkdirAll(filepath.Join(home, folder), 0o700) // the tool reports a home that is read-only
			}
		}
	}
	if shared, _ := route(os.TempDir()); leadsToTarget(shared) {
		own := filepath.Join(shared, fmt.Sprint("steerway-commands-", os.Geteuid()))
		if err := ownFolder(own); err != nil {
			return err
		}
		p.Env = append(slices.DeleteFunc(p.Env, func(v string) bool { return strings.HasPrefix(v, "TMPDIR=") }), "TMPDIR="+own)
	}

	rules := []landlock.Rule{landlock.PathAccess(ll.AccessFSReadDir|ll.AccessFSMakeDir, "/")}
	var allow func(path string, kind fs.FileMode)
	allow = func(path string, kind fs.FileMode) {
		switch {
		case slices.Contains(targets, path), kind&fs.ModeSymlink != 0:
		case leadsToTarget(path):
			entries, _ := os.ReadDir(path) // what cannot be listed stays closed
			for _, entry := range entries {
				allow(filepath.Join(path, entry.Name()), entry.Type())
			}
		case kind.IsDir():
			rules = append(rules, landlock.RWDirs(path).WithRefer().IgnoreIfMissing())
		default:
			rules = append(rules, landlock.RWFiles(path).IgnoreIfMissing())
		}
	}
	allow("/", fs.ModeDir)
	return landlock.V3.BestEffort().RestrictPaths(rules...)
}

// ownFolder makes a private folder, or checks that the one at path is this user's.
func ownFolder(path string) error {
	_ = os.Mkdir(path, 0o700) // Lstat tells the outcome
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if stat, _ := info.Sys().(*syscall.Stat_t); !info.IsDir() || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder of this user; remove it, or set TMPDIR", path)
	}
	return nil
}

func (m method) exposure(dir string, protect []string) string {
	if m != landlocked {
		return ""
	}
	dir, _ = route(dir)
	open := slices.DeleteFunc(slices.Clone(protect), func(path string) bool {
		target, _ := route(path)
		return !within(target, dir)
	})
	if len(open) == 0 {
		return ""
	}
	return "commands can reach " + strings.Join(open, ", ") + ": this system refuses namespaces, without which only paths outside the workspace can be protected"
}
