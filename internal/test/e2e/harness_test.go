//go:build unix

package e2e

import (
	"bytes"
	stdcmp "cmp"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/steerway/steerway/client"
	"github.com/steerway/steerway/internal/test/gobuild"
)

// patience bounds every wait, so that a hang fails with what was seen.
const patience = 60 * time.Second

// user is a person with an empty home folder and a project to work in.
type user struct {
	t *testing.T
	// dir is the current folder, and data the default data folder.
	dir, data string
	env       []string
	stdin     string
	// program, unless empty, runs in place of today's binary.
	program string
}

func newUser(t *testing.T) user {
	t.Parallel()
	gobuild.WatchSources()
	home := t.TempDir()
	return user{
		t: t, dir: t.TempDir(), data: filepath.Join(home, ".local", "state", "steerway"),
		env: []string{"HOME=" + home, "GORACE=halt_on_error=1 atexit_sleep_ms=0"},
	}
}

func (u user) with(variable string) user {
	u.env = append(slices.Clip(u.env), variable)
	return u
}

func (u user) piping(text string) user {
	u.stdin = text
	return u
}

func (u user) write(name, content string) {
	u.t.Helper()
	if err := os.WriteFile(filepath.Join(u.dir, name), []byte(content), 0o600); err != nil {
		u.t.Fatal(err)
	}
}

func (u user) token() string {
	return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(u.data, "token")))))
}

// files returns the content of the files in the data folder.
func (u user) files() map[string]string {
	files := map[string]string{}
	entries, _ := fs.ReadDir(os.DirFS(u.data), ".") // a missing folder has none
	for _, entry := range entries {
		if !entry.IsDir() {
			files[entry.Name()] = string(must(os.ReadFile(filepath.Join(u.data, entry.Name()))))
		}
	}
	return files
}

// process is a run of the binary. It is killed when the test ends.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

func (u user) start(args ...string) *process {
	u.t.Helper()
	p := &process{t: u.t, cmd: exec.Command(stdcmp.Or(u.program, binary), args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = u.dir, u.env
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(u.stdin), &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // the status is read from ProcessState
		close(p.exited)
	}()
	u.t.Cleanup(func() {
		p.kill()
		if strings.Contains(p.stderr.String(), "DATA RACE") {
			u.t.Error(p)
		}
	})
	return p
}

// ok runs a command that must succeed, and returns its output.
func (u user) ok(args ...string) string {
	u.t.Helper()
	return u.start(args...).exits(0).stdout.String()
}

// fails runs a command that must end with status, and returns its complaint.
func (u user) fails(status int, args ...string) string {
	u.t.Helper()
	return u.start(args...).exits(status).stderr.String()
}

func asJSON[T any](u user, args ...string) T {
	u.t.Helper()
	return decode[T](u.t, u.ok(append(args, "--json")...))
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

func (p *process) String() string {
	return strings.Join(p.cmd.Args[1:], " ") + "\nstdout: " + p.stdout.String() + "\nstderr: " + p.stderr.String()
}

func (p *process) signal(sig syscall.Signal) *process {
	_ = p.cmd.Process.Signal(sig) // it may have ended
	return p
}

func (p *process) kill() { <-p.signal(syscall.SIGKILL).exited }

func (p *process) exits(status int) *process {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("still running: %v", p)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("exit status %d, want %d: %v", got, status, p)
	}
	return p
}

// prints waits until the standard output matches pattern, and returns the groups.
func (p *process) prints(pattern string) []string {
	p.t.Helper()
	return p.says(&p.stdout, pattern)
}

func (p *process) says(out *output, pattern string) []string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	for ended := false; ; {
		grown := out.grown()
		if match := re.FindStringSubmatch(out.String()); match != nil {
			return match
		}
		if ended {
			p.t.Fatalf("never printed %q: %v", pattern, p)
		}
		select {
		case <-grown:
		case <-p.exited:
			ended = true
		case <-time.After(patience): // of silence, since a real model may be slow
			ended = true
		}
	}
}

type server struct {
	*process
	url string
}

// serve starts a server on a free port, and waits until it listens.
func (u user) serve(args ...string) server {
	u.t.Helper()
	p := u.start(append([]string{"serve", "--addr", "127.0.0.1:0"}, args...)...)
	return server{p, p.prints(`listening on (\S+)\n`)[1]}
}

func (u user) client(s server) *client.Client { return must(client.New(s.url, u.token())) }

// output is what a process has written so far.
type output struct {
	mu     sync.Mutex
	text   bytes.Buffer
	notify chan struct{}
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.notify != nil {
		close(o.notify)
		o.notify = nil
	}
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// grown returns a channel that the next write closes.
func (o *output) grown() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.notify == nil {
		o.notify = make(chan struct{})
	}
	return o.notify
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// requires skips a test whose program is missing, which err says. CI must have it.
func requires(t *testing.T, err error, remedy string) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(remedy)
	}
	if err != nil {
		t.Skip(remedy)
	}
}
