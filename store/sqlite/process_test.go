//go:build unix

package sqlite_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway/store/sqlite"
)

// childPath tells a test that it runs in a child process, and on which file.
const childPath = "STEERWAY_TEST_CHILD_DB"

// child prepares a process that runs the current test again.
func child(t *testing.T, path string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childPath+"="+path)
	return cmd
}

// isolated runs f in a child process, where it may change process-wide limits.
func isolated(t *testing.T, f func(path string)) {
	if path := os.Getenv(childPath); path != "" {
		f(path)
	} else if out, err := child(t, newPath(t)).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestKilledProcessKeepsItsCommitsButNotItsLock(t *testing.T) {
	if path := os.Getenv(childPath); path != "" {
		must(t, appendEvent(t.Context(), open(t, path), 0, "kept"))
		fmt.Println("committed")
		_, err := io.Copy(io.Discard, os.Stdin)
		must(t, err)
		return
	}
	path := newPath(t)
	cmd := child(t, path)
	stdin, err := cmd.StdinPipe()
	must(t, err)
	defer stdin.Close()
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "committed\n" {
		t.Fatalf("the child said %q, %v", line, err)
	}

	if _, err := sqlite.Open(t.Context(), path); !errors.Is(err, sqlite.ErrLocked) {
		t.Errorf("Open = %v, want ErrLocked", err)
	}
	must(t, cmd.Process.Kill())
	if cmd.Wait() == nil {
		t.Fatal("the child ended before it was killed")
	}
	wantEvents(t, open(t, path), "kept")
}

// withFileLimit runs f while no file can grow past limit.Cur bytes.
func withFileLimit(t *testing.T, limit syscall.Rlimit, f func()) {
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	limit.Max = old.Max
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }()
	f()
}

func TestWorksAgainOnceTheDiskHasRoom(t *testing.T) {
	isolated(t, func(path string) {
		withFileLimit(t, syscall.Rlimit{Cur: 1000}, func() {
			_, err := sqlite.Open(t.Context(), path)
			wantError(t, err, path, "disk is full")
		})
		if files := contents(t, filepath.Dir(path)); len(files) != 0 {
			t.Errorf("the failed Open left %d files", len(files))
		}

		s := open(t, path)
		must(t, appendEvent(t.Context(), s, 0, "before"))
		withFileLimit(t, syscall.Rlimit{Cur: 1 << 20}, func() {
			// The first fails at the commit; the second overflows the cache before it.
			for _, size := range []int{2 << 20, 32 << 20} {
				wantError(t, appendEvent(t.Context(), s, 1, strings.Repeat("x", size)), path, "disk is full")
				wantEvents(t, s, "before")
			}
		})
		must(t, appendEvent(t.Context(), s, 1, "after"))
		must(t, s.Close())
		wantEvents(t, open(t, path), "before after")
	})
}

func TestReadOnlyLocation(t *testing.T) {
	isolated(t, func(string) {
		if os.Getuid() == 0 { // Permissions do not bind root.
			const nobody = 65534
			must(t, syscall.Setuid(nobody))
			t.Setenv("TMPDIR", "/tmp")
		}
		path := newPath(t)
		must(t, open(t, path).Close())
		for _, name := range []string{path, filepath.Dir(path)} {
			must(t, os.Chmod(name, 0o500))
			_, err := sqlite.Open(t.Context(), path)
			must(t, os.Chmod(name, 0o700))
			wantError(t, err, path, "read-only")
		}
	})
}

func TestFilesAreForTheOwnerOnly(t *testing.T) {
	path := newPath(t)
	for seq := range int64(2) { // a new file, then one that was opened up
		s := open(t, path)
		must(t, appendEvent(t.Context(), s, seq, "secret"))
		for _, name := range []string{path, path + "-wal", path + "-shm"} {
			info, err := os.Stat(name)
			must(t, err)
			if info.Mode().Perm() != 0o600 {
				t.Errorf("%s has mode %v", name, info.Mode())
			}
		}
		must(t, s.Close())
		must(t, os.Chmod(path, 0o644))
	}
}
