//go:build unix

// Package tmuxtest runs a program on a real terminal, where a test can type and read the screen.
package tmuxtest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Options say what a pane runs, and how large it is.
type Options struct {
	Command       []string
	Dir           string
	Env           []string
	Columns, Rows int
}

// Pane is the one pane of a private tmux server, which ends with the test.
//
// Its methods talk to a tmux client in control mode. A process for each command would take
// much of a core while a test polls, and on a busy machine would type too late to steer.
type Pane struct {
	t        testing.TB
	commands io.Writer
	replies  *bufio.Reader
}

// paneID is what tmux calls the first pane of a server.
const paneID = "%0"

// Start runs the command, and shows "exit status N" below it once it has ended. Without
// tmux it skips the test, except in CI.
func Start(t testing.TB, opts Options) *Pane {
	t.Helper()
	const missing = "this test needs tmux: apt-get install tmux"
	if _, err := exec.LookPath("tmux"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(missing)
	} else if err != nil {
		t.Skip(missing)
	}
	p := &Pane{t: t}
	dir, err := os.MkdirTemp("", "tmux") //nolint:usetesting // the test's own folder may be too long for a socket
	p.check(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	tmux := func(args ...string) *exec.Cmd {
		cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(dir, "socket")}, args...)...)
		cmd.Env = opts.Env
		return cmd
	}

	out, err := tmux(append([]string{
		"new-session", "-d", "-P", "-F", "#{pane_pid}", "-x", strconv.Itoa(opts.Columns), "-y", strconv.Itoa(opts.Rows), "-c", opts.Dir,
		"sh", "-c", `"$@"; echo "exit status $?"; exec cat`, "sh",
	}, opts.Command...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("tmux: %v: %s", err, out)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(out)))
	p.check(err)
	// The client has a session of its own, so that it changes nothing about the pane.
	client := tmux("-C", "new-session", "cat", "-")
	t.Cleanup(func() {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		_ = tmux("kill-server").Run() // it may have ended
		_ = client.Wait()             // it reports the end of the server
	})
	p.commands, _ = client.StdinPipe() // Start fails too if a pipe cannot be made
	replies, _ := client.StdoutPipe()
	p.check(client.Start())
	p.replies = bufio.NewReader(replies)
	p.reply("new-session")
	return p
}

// Run gives tmux a command that is about the pane, such as resize-window, and returns its output.
func (p *Pane) Run(command string, args ...string) string {
	p.t.Helper()
	return p.send(command, append([]string{"-t", paneID}, args...)...)
}

// Press presses keys by their names in tmux, such as "Enter" and "C-c".
func (p *Pane) Press(keys ...string) {
	p.t.Helper()
	p.Run("send-keys", keys...)
}

// Type types text, and then presses keys.
func (p *Pane) Type(text string, keys ...string) {
	p.t.Helper()
	p.Run("send-keys", "-l", "--", text)
	if len(keys) > 0 {
		p.Press(keys...)
	}
}

// Paste pastes text as a terminal does, with its line ends unchanged.
func (p *Pane) Paste(text string) {
	p.t.Helper()
	// An argument would end at a zero byte.
	file := filepath.Join(p.t.TempDir(), "paste")
	p.check(os.WriteFile(file, []byte(text), 0o600))
	p.send("load-buffer", file)
	p.Run("paste-buffer", "-p", "-r")
}

// Text returns the scrollback and the screen.
func (p *Pane) Text() string {
	p.t.Helper()
	return p.Run("capture-pane", "-p", "-S", "-")
}

func (p *Pane) send(command string, args ...string) string {
	p.t.Helper()
	line := []byte(command)
	for _, arg := range args {
		// In octal, no byte means anything to tmux's parser.
		line = append(line, ` "`...)
		for _, b := range []byte(arg) {
			line = fmt.Appendf(line, `\%03o`, b)
		}
		line = append(line, '"')
	}
	_, err := p.commands.Write(append(line, '\n'))
	p.check(err)
	return p.reply(command)
}

// reply reads a command's output, which is between "%begin ID" and "%end ID" or "%error ID".
// It passes over the notifications that come before.
func (p *Pane) reply(command string) string {
	p.t.Helper()
	var id string
	var output strings.Builder
	for {
		line, err := p.replies.ReadString('\n')
		switch {
		case err != nil:
			p.t.Fatalf("tmux %s: %v", command, err)
		case id == "" && strings.HasPrefix(line, "%begin "):
			id = strings.TrimPrefix(line, "%begin ")
		case id == "":
		case line == "%end "+id:
			return output.String()
		case line == "%error "+id:
			p.t.Fatalf("tmux %s: %s", command, &output)
		default:
			output.WriteString(line)
		}
	}
}

func (p *Pane) check(err error) {
	if err != nil {
		p.t.Helper()
		p.t.Fatal(err)
	}
}
