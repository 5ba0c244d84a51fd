package pgtest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
)

// Server is a running PostgreSQL.
type Server struct {
	bin, dir string
	fsync    bool
	account  *syscall.SysProcAttr
	// The watchdog removes the server once its input, the leash, is closed. The
	// system does that if the test process dies.
	watchdog *exec.Cmd
	leash    io.Closer
}

// programs returns the folder of PostgreSQL's server programs, which Debian keeps
// off the PATH.
func programs(t testing.TB) string {
	t.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	if found, err := exec.LookPath("initdb"); err == nil && runtime.GOOS != "windows" {
		return filepath.Dir(found)
	}
	const missing = "this test needs PostgreSQL 15 or later on a Unix system: apt-get install postgresql"
	if os.Getenv("CI") == "true" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}

// template is a new cluster that never runs. Copying it takes a tenth of the time that initdb
// does. Its watchdog removes it when the test process ends.
var template struct {
	sync.Once
	files *Server
	err   error
}

func newServer(bin string, fsync bool) (*Server, error) {
	template.Do(func() {
		// Like most databases in use, this one does not sort text by its bytes.
		template.files, template.err = newFiles(bin, filepath.Join(bin, "initdb"), "--username=postgres", "--auth=trust", "--no-sync",
			"--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en")
	})
	if template.err != nil {
		return nil, template.err
	}
	return newServerBy(bin, fsync, "cp", "-Rp", filepath.Join(template.files.dir, "data"), "data")
}

// newServerBy starts a server on the files that a program makes.
func newServerBy(bin string, fsync bool, program string, args ...string) (*Server, error) {
	s, err := newFiles(bin, program, args...)
	if err != nil {
		return nil, err
	}
	s.fsync = fsync
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

// newFiles has a program make a server's files, and does not start it.
func newFiles(bin, program string, args ...string) (*Server, error) {
	// Not the test's own folder, whose path may be too long for a socket.
	dir, err := os.MkdirTemp("", "pgtest")
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin, dir: dir}
	if err := s.watch(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if err := s.run(program, args...); err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

func (s *Server) watch() (err error) {
	if s.account, err = accountFor(s.dir); err != nil {
		return err
	}
	s.watchdog = s.command("/bin/sh", "-c", `read -r _; "$0/pg_ctl" stop --mode=immediate; rm -rf "$1"`, s.bin, s.dir)
	if s.leash, err = s.watchdog.StdinPipe(); err != nil {
		return err
	}
	return s.watchdog.Start()
}

func (s *Server) start() error {
	// By default a standby waits 5 s before it looks for a restarted primary, and so does every commit.
	options := fmt.Sprintf("-c listen_addresses= -c unix_socket_directories='%s' -c fsync=%t -c max_connections=300"+
		" -c wal_retrieve_retry_interval=100ms", s.dir, s.fsync)
	log := filepath.Join(s.dir, "log")
	if err := s.control("start", "--log", log, "--options", options); err != nil {
		said, _ := os.ReadFile(log) // there may be none yet
		return fmt.Errorf("%w%s", err, said)
	}
	return nil
}

func (s *Server) remove() error {
	if err := errors.Join(s.leash.Close(), s.watchdog.Wait()); err != nil {
		return fmt.Errorf("cannot remove the PostgreSQL in %s: %w", s.dir, err)
	}
	return nil
}

func (s *Server) control(args ...string) error { return s.run(filepath.Join(s.bin, "pg_ctl"), args...) }

func (s *Server) run(program string, args ...string) error {
	if out, err := s.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

func (s *Server) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.account
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "PGDATA=" + filepath.Join(s.dir, "data")}
	return cmd
}
