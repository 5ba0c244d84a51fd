//go:build linux || darwin

package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/steerway/steerway/event"
)

func TestAChangeKeepsOwnerAttributesAndHardLinks(t *testing.T) {
	s := newSession(t, map[string]string{"f": "one", "a": "one", "shared": "one"})
	owner := os.Getuid()
	if owner == 0 {
		owner = 1234
		must(t, os.Chown(s.path("f"), owner, owner))
	}
	hasAttribute := unix.Setxattr(s.path("f"), "user.tag", []byte("red"), 0) == nil
	s.run("edit_file", args{"path": "f", "old": "one", "new": "two"})
	if info, err := os.Stat(s.path("f")); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != owner || info.Mode() != 0o600 {
		t.Errorf("the file is now %+v, %v", info, err)
	}
	value := make([]byte, 3)
	if _, err := unix.Getxattr(s.path("f"), "user.tag", value); hasAttribute && string(value) != "red" {
		t.Errorf("the attribute is now %q, %v", value, err)
	}

	must(t, os.Link(s.path("a"), s.path("b")))
	s.run("edit_file", args{"path": "a", "old": "one", "new": "1"})
	s.holds("b", "1")
	must(t, os.Link(s.path("shared"), filepath.Join(t.TempDir(), "store")))
	s.refuses("edit_file", args{"path": "shared", "old": "one", "new": "1"}, "hard link elsewhere")
}

// The folder's lock holds the change between storing the earlier content and the rename.
func TestASaveDuringAChangeIsNotLost(t *testing.T) {
	for tool, in := range map[string]args{"edit_file": {"path": "f", "old": "one", "new": "two"}, "write_file": {"path": "new", "content": "two"}} {
		s := newSession(t, map[string]string{"f": "one"})
		s.run("list_files", args{})
		folder, err := os.Open(s.opts.Dir)
		must(t, err)
		must(t, unix.Flock(int(folder.Fd()), unix.LOCK_EX))
		done := make(chan error)
		go func() {
			_, err := s.call(t.Context(), tool, in)
			done <- err
		}()
		for e, err := range s.caller.runtime.Session("s").Events(t.Context(), 0) {
			must(t, err)
			if _, saved := e.Body.(*event.FileSaved); saved {
				break
			}
		}
		s.save(in["path"].(string), "own")
		must(t, folder.Close())
		if err := <-done; err == nil || !strings.Contains(err.Error(), "somebody else changed it") {
			t.Errorf("%s: %v", tool, err)
		}
		s.holds(in["path"].(string), "own")
		if left, _ := filepath.Glob(s.path(".steerway-*")); left != nil {
			t.Errorf("%s left %q", tool, left)
		}
	}
}

func TestAFileOfAnotherOwnerIsOverwrittenInPlace(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can set up a file of another owner")
	}
	s := newSession(t, map[string]string{"theirs": "one and more"})
	s.run("read_file", args{"path": "theirs"})
	must(t, os.Chmod(filepath.Dir(s.opts.Dir), 0o755))
	must(t, os.Chmod(s.opts.Dir, 0o777))
	must(t, os.Chmod(s.path("theirs"), 0o666))
	// This changes the whole process, so the test must not be parallel.
	if err := syscall.Seteuid(65534); err != nil {
		t.Skipf("root cannot become another user: %v", err)
	}
	defer func() { must(t, syscall.Seteuid(0)) }()
	if _, err := os.Stat(s.opts.Dir); err != nil {
		t.Skipf("only root can reach the temporary folder: %v", err)
	}
	s.run("write_file", args{"path": "theirs", "content": "two"})
	s.holds("theirs", "two")
	if info, err := os.Stat(s.path("theirs")); err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
		t.Errorf("the file is now %+v, %v", info, err)
	}
}
