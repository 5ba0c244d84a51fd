package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// postgresServer has PostgreSQL's default settings, fsync and synchronous_commit
// among them, and listens only on a socket in its folder.
type postgresServer struct {
	bin, dir string
	account  *syscall.Credential
	// The watchdog removes the server once its input, the leash, is closed. The
	// system does that if this process dies.
	watchdog *exec.Cmd
	leash    io.Closer
}

func startPostgres() (*postgresServer, error) {
	// Debian keeps the server's programs off the PATH.
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if onPath, err := exec.LookPath("initdb"); err == nil && len(found) == 0 {
		found = append(found, onPath)
	}
	if len(found) == 0 {
		return nil, errors.New("PostgreSQL is missing: apt-get install postgresql, or give -stores sqlite")
	}
	dir, err := os.MkdirTemp("", "steerway-bench-pg")
	if err != nil {
		return nil, err
	}
	s := &postgresServer{bin: filepath.Dir(found[len(found)-1]), dir: dir}
	if err := s.watch(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	err = s.run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C")
	if err == nil {
		err = s.run("pg_ctl", "start", "--log=log", "--options", fmt.Sprintf("-c listen_addresses= -c unix_socket_directories='%s'", dir))
	}
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "log")) // there may be none yet
		return nil, errors.Join(fmt.Errorf("%w%s", err, log), s.remove())
	}
	return s, nil
}

func (s *postgresServer) watch() (err error) {
	if os.Geteuid() == 0 {
		if err := s.leaveRoot(); err != nil {
			return fmt.Errorf("PostgreSQL refuses root, and its own account cannot be used: %w", err)
		}
	}
	s.watchdog = s.command("/bin/sh", "-c", `read -r _; "$0/pg_ctl" stop --mode=immediate; rm -rf "$1"; true`, s.bin, s.dir)
	if s.leash, err = s.watchdog.StdinPipe(); err != nil {
		return err
	}
	return s.watchdog.Start()
}

func (s *postgresServer) leaveRoot() error {
	account, err := user.Lookup("postgres")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(account.Uid)
	gid, gidErr := strconv.Atoi(account.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(s.dir, uid, gid)
}

// remove finishes what the watchdog, under PostgreSQL's account, may not be allowed to.
func (s *postgresServer) remove() error {
	return errors.Join(s.leash.Close(), s.watchdog.Wait(), os.RemoveAll(s.dir))
}

func (s *postgresServer) run(program string, args ...string) error {
	if out, err := s.command(filepath.Join(s.bin, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

func (s *postgresServer) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	// Its own group keeps Ctrl-C from the watchdog.
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Setpgid: true, Credential: s.account}
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "PGDATA=" + filepath.Join(s.dir, "data")}
	return cmd
}
