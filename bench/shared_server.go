package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
)

const (
	mib = 1 << 20
	// oneGiB is the option of ulimit that caps a process's memory.
	oneGiB = "-d 1048576"
)

// buildSteerway builds the command into dir, and returns its path.
func buildSteerway(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, "steerway")
	if output, err := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", path, "./cmd/steerway").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building steerway, which works only from the folder bench: %w\n%s", err, output)
	}
	return path, nil
}

// serverSetup is how a row's server differs from the defaults.
type serverSetup struct {
	ulimit, config string
	flags          []string
}

// A serverProcess is a running `steerway serve`. As a caller it has the server's own token.
type serverProcess struct {
	caller
	cmd    *exec.Cmd
	killed atomic.Bool
	ended  chan struct{}
}

// serve starts a server on the trial's database. If it dies, the trial fails.
func (t *trial) serve(setup serverSetup) *serverProcess {
	s := &serverProcess{caller: caller{t: t, token: rand.Text()}, ended: make(chan struct{})}
	dir := t.dir
	config, logPath := filepath.Join(dir, "config.yaml"), filepath.Join(dir, fmt.Sprint("log", len(t.servers)))
	t.check(os.WriteFile(config, []byte(cmp.Or(setup.config, "{}")), 0o600))
	if len(t.servers) > 0 {
		s.token = t.servers[0].token
	}

	script := `exec "$@" 2>"$0"`
	if setup.ulimit != "" {
		script = "ulimit " + setup.ulimit + " && " + script
	}
	// The context window is out of reach, so that no load is refused or summarised for its length.
	args := []string{"-c", script, logPath, t.binary, "serve", "--addr", "127.0.0.1:0", "--config", config,
		"--data", filepath.Join(dir, "data"), "--workspace", filepath.Join(dir, "workspace"),
		"--model", "openai-compatible/bench", "--base-url", t.host.URL, "--context-window", "100000000"}
	if t.db.Store == onPostgres {
		args = append(args, "--db", t.db.Address)
	}
	s.cmd = exec.CommandContext(t.ctx, "/bin/sh", append(args, setup.flags...)...)
	s.cmd.Env = []string{"STEERWAY_TOKEN=" + s.token, "HOME=" + dir, "PATH=/usr/bin:/bin"}
	stdout, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		t.fail(err)
		return s
	}
	t.servers = append(t.servers, s)

	banner, _ := bufio.NewReader(stdout).ReadString('\n') // a server that prints none has ended
	s.url = strings.TrimSpace(strings.TrimPrefix(banner, "Steerway is listening on "))
	go func() {
		defer close(s.ended)
		_, _ = io.Copy(io.Discard, stdout)
		if err := s.cmd.Wait(); !s.killed.Load() {
			log := t.read(logPath)
			t.fail(fmt.Errorf("the server died (%w): %.600s", err, log[max(0, strings.Index(log, "fatal error")):]))
		}
	}()
	if s.url == "" {
		<-s.ended
	}
	return s
}

func (s *serverProcess) kill() {
	if s.cmd.Process != nil {
		s.killed.Store(true)
		_ = s.cmd.Process.Kill() // it may have ended already
		<-s.ended
	}
}

// peakMiB is the most resident memory that the process has had.
func (s *serverProcess) peakMiB() float64 {
	if s.t.ctx.Err() != nil {
		return 0
	}
	_, rest, _ := strings.Cut(s.t.read(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid)), "VmHWM:")
	var kib float64
	_, err := fmt.Sscan(rest, &kib)
	s.t.check(err)
	return kib / 1024
}

// cpuMilliseconds is the processor time that the server and PostgreSQL use during f.
func (s *serverProcess) cpuMilliseconds(f func()) float64 {
	before := s.cpuTicks()
	f()
	return float64(s.cpuTicks()-before) * 10 // Linux reports hundredths of a second
}

func (s *serverProcess) cpuTicks() (ticks int) {
	if s.t.ctx.Err() != nil {
		return 0
	}
	server, postmaster := strconv.Itoa(s.cmd.Process.Pid), "none"
	if s.t.db.Store == onPostgres {
		postmaster, _, _ = strings.Cut(s.t.read(filepath.Join(s.t.dbs.server.dir, "data", "postmaster.pid")), "\n")
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, err := os.ReadFile(path)
		if err != nil {
			continue // the process has ended
		}
		pid, _, _ := strings.Cut(string(stat), " ")
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if parent := fields[1]; pid == server || pid == postmaster || parent == postmaster {
			// These are its user and system times, and those of its children that have ended.
			for _, field := range fields[11:15] {
				n, err := strconv.Atoi(field)
				s.t.check(err)
				ticks += n
			}
		}
	}
	return ticks
}
