//go:build unix

package workspace_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// onOutput is a Call.Output that calls itself for each piece.
type onOutput func([]byte)

func (f onOutput) Write(p []byte) (int, error) { f(p); return len(p), nil }

// lifeline makes the pipe "alive", for a command to open with "exec 3>alive".
// The check that it returns fails if any process still holds the pipe.
func (s session) lifeline() (checkAllDead func()) {
	must(s.t, syscall.Mkfifo(s.path("alive"), 0o600))
	fd, err := syscall.Open(s.path("alive"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	must(s.t, err)
	s.t.Cleanup(func() { _ = syscall.Close(fd) })
	return func() {
		s.t.Helper()
		if n, err := syscall.Read(fd, make([]byte, 1)); n != 0 || err != nil {
			s.t.Errorf("a process of the command is alive: %d, %v", n, err)
		}
	}
}

func TestACommandRunsInTheWorkspace(t *testing.T) {
	s := newSession(t, map[string]string{"sub/a": "one\n"})
	var streamed strings.Builder
	s.workspace, s.output = "sub", &streamed
	s.gives("run_command", args{"command": "cat a; echo two >&2; cat; echo three"}, "one\ntwo\nthree\n")
	if streamed.String() != "one\ntwo\nthree\n" {
		t.Errorf("streamed %q", streamed.String())
	}
	s.gives("run_command", args{"command": "true"}, "[No output.]")
	s.gives("run_command", args{"command": `printf 'a\377b\0'`}, "a?b?")
	s.gives("run_command", args{"command": "(: </dev/tty) 2>/dev/null || echo no terminal"}, "no terminal\n")
	if out, err := s.call(t.Context(), "run_command", args{"command": "echo bad; exit 3"}); out != "bad\n" || err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("a failure gave %q, %v", out, err)
	}
	for command, why := range map[string]string{" ": "blank", "a\x00": "zero byte", strings.Repeat("a", 64<<10+1): "the limit is"} {
		s.refuses("run_command", args{"command": command}, why)
	}
	s.workspace = "gone"
	s.refuses("run_command", args{"command": "true"}, "name a folder that exists")
}

func TestACommandGetsNoSecrets(t *testing.T) {
	for _, name := range []string{
		"STEERWAY_TOKEN", "STEERWAY_OTHER", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY",
		"GOOGLE_API_KEY", "DEEPSEEK_API_KEY", "OPENROUTER_API_KEY", "MISTRAL_API_KEY", "OWN", "OWN_NOT",
	} {
		t.Setenv(name, "made-up-value")
	}
	s := newSession(t, nil)
	s.opts.HideEnv = []string{"OWN"}
	s.gives("run_command", args{"command": "env | grep made-up-value"}, "OWN_NOT=made-up-value\n")
}

func TestLongOutputKeepsItsEndsInLittleMemory(t *testing.T) {
	s := newSession(t, nil)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	out := s.run("run_command", args{"command": "echo first; yes | head -c 33554432; echo last"})
	runtime.ReadMemStats(&after)
	if !strings.HasPrefix(out, "first\n") || !strings.HasSuffix(out, "last\n") || !strings.Contains(out, "[33521675 bytes of output were left out here.]") {
		t.Errorf("the result is %.40q … %q", out, out[len(out)-20:])
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > 8<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestEndlessOutputEndsAtTheTimeLimit(t *testing.T) {
	s := newSession(t, nil)
	s.opts.CommandTimeout = 100 * time.Millisecond
	out, err := s.call(t.Context(), "run_command", args{"command": "yes"})
	if len(out) > 33<<10 || err == nil || !strings.Contains(err.Error(), "time limit of 100ms") {
		t.Errorf("got %d bytes, %v", len(out), err)
	}
}

func TestAStopLetsACommandCleanUp(t *testing.T) {
	s := newSession(t, nil)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s.output = onOutput(func([]byte) { stop() })
	out, err := s.call(ctx, "run_command", args{"command": "trap 'echo tidied; exit 0' TERM; echo began; while :; do :; done"})
	if out != "began\ntidied\n" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %q, %v", out, err)
	}
}

// The stop comes when the leftover is told to end, so after the shell's exit.
func TestAStopAfterTheEndKeepsTheResult(t *testing.T) {
	s := newSession(t, nil)
	must(t, syscall.Mkfifo(s.path("ready"), 0o600))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s.output = onOutput(func([]byte) { stop() })
	out, err := s.call(ctx, "run_command", args{"command": "(trap 'echo late' TERM; echo >ready; while :; do :; done) & read _ <ready"})
	if err != nil || ctx.Err() == nil || !strings.Contains(out, "they were ended") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestNoDescendantOutlivesItsCommand(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the setsid and timeout programs")
	}
	const child = `sh -c 'trap "" TERM; echo >ready; exec sleep 600'`
	for _, start := range []string{"timeout 600 " + child + " &", "nohup " + child + " &", "(env -i setsid " + child + " &);"} {
		for name, then := range map[string]string{"exit": "", "stop": "echo began; sleep 600"} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := newSession(t, nil)
				checkAllDead := s.lifeline()
				must(t, syscall.Mkfifo(s.path("ready"), 0o600))
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				s.output = onOutput(func([]byte) { stop() })
				out, err := s.call(ctx, "run_command", args{"command": "exec 3>alive; " + start + " read _ <ready; " + then})
				checkAllDead()
				if then == "" && (err != nil || !strings.Contains(out, "background: true")) || then != "" && !errors.Is(err, context.Canceled) {
					t.Errorf("%s gave %q, %v", start, out, err)
				}
			})
		}
	}
}

func TestACommandDiesWithAKilledServer(t *testing.T) {
	if dir := os.Getenv("WORKSPACE_OF_SERVER"); dir != "" {
		s := session{t: t, workspace: dir, output: os.Stdout}
		s.run("run_command", args{"command": "exec 3>alive; trap '' TERM; $(command -v setsid) sleep 600 & echo began; wait"})
		return
	}
	s := newSession(t, nil)
	must(t, syscall.Mkfifo(s.path("alive"), 0o600))
	server := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	server.Env = append(os.Environ(), "WORKSPACE_OF_SERVER="+s.opts.Dir)
	stdout, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	alive, err := os.Open(s.path("alive"))
	must(t, err)
	defer alive.Close()
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	must(t, server.Process.Kill())
	_ = server.Wait()
	if runtime.GOOS == "linux" {
		must(t, alive.SetReadDeadline(time.Now().Add(30*time.Second)))
	}
	if _, err := io.ReadAll(alive); err != nil {
		t.Errorf("the command outlived the server: %v", err)
	}
}
