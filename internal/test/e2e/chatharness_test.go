//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	// The test cache knows of the terminal's package only through this.
	_ "github.com/steerway/steerway/internal/cli/tui"
)

// terminal is a tmux server of its own, with one pane that runs a command.
type terminal struct {
	t      *testing.T
	u      user
	socket string
}

// chat opens the chat in a terminal of 100 by 30, below a line from the shell.
func (u user) chat(args ...string) *terminal {
	u.t.Helper()
	term := u.onTerminal("chat", args...)
	term.shows(`❯`)
	return term
}

func (u user) onTerminal(command string, args ...string) *terminal {
	u.t.Helper()
	_, err := exec.LookPath("tmux")
	requires(u.t, err, "install tmux to test the terminal")
	dir := must(os.MkdirTemp("", "tmux")) // a socket's path must be short
	term := &terminal{t: u.t, u: u, socket: filepath.Join(dir, "socket")}
	const script = `echo from the shell; "$@"; echo "exit status $?"; exec cat`
	pane := term.tmux(append([]string{"new-session", "-d", "-P", "-F", "#{pane_pid}", "-x", "100", "-y", "30", "-c", u.dir,
		"sh", "-c", script, "sh", binary, command}, args...)...)
	u.t.Cleanup(func() {
		_ = syscall.Kill(-must(strconv.Atoi(strings.TrimSpace(pane))), syscall.SIGKILL)
		_ = exec.Command("tmux", "-S", term.socket, "kill-server").Run() // it may have ended with its pane
		_ = os.RemoveAll(dir)
	})
	return term
}

func (term *terminal) tmux(args ...string) string {
	term.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", term.socket}, args...)...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}, term.u.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		term.t.Fatalf("tmux %v: %v: %s", args, err, out)
	}
	return string(out)
}

func (term *terminal) press(keys ...string) { term.tmux(append([]string{"send-keys"}, keys...)...) }

// write types text, and then presses keys.
func (term *terminal) write(text string, keys ...string) {
	term.press("-l", "--", text)
	if len(keys) > 0 {
		term.press(keys...)
	}
}

func (term *terminal) paste(text string) {
	term.u.write("paste", text)
	term.tmux("load-buffer", filepath.Join(term.u.dir, "paste"), ";", "paste-buffer", "-p", "-r")
}

// text returns the scrollback and the screen.
func (term *terminal) text() string { return term.tmux("capture-pane", "-p", "-S", "-") }

func (term *terminal) until(what string, holds func(text string) bool) string {
	term.t.Helper()
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(patience); ; <-poll.C {
		text := term.text()
		if holds(text) {
			return text
		}
		if time.Now().After(deadline) {
			term.t.Fatalf("the terminal never %s:\n%s", what, text)
		}
	}
}

// shows waits for the patterns to be there, in this order. The live area is redrawn
// after rows are printed, so a test that counts rows waits for it too.
func (term *terminal) shows(patterns ...string) string {
	term.t.Helper()
	pattern := strings.Join(patterns, `(?s:.*)`)
	return term.until("showed "+pattern, regexp.MustCompile(pattern).MatchString)
}

func (term *terminal) drops(text string) {
	term.t.Helper()
	term.until("dropped "+text, func(all string) bool { return !strings.Contains(all, text) })
}

func (term *terminal) quit() string {
	term.t.Helper()
	term.press("C-c", "C-c")
	return term.shows(`exit status 0`)
}

// working returns a chat with its own server, and the open request of its first turn.
func working(t *testing.T, args ...string) (*terminal, *model, *request) {
	u, m := newUser(t), newModel(t, nil)
	term := u.chat(m.flags(append(args, "--addr", "127.0.0.1:0")...)...)
	term.write("begin", "Enter")
	r := m.next()
	term.shows(`working · turn 1, step 1`)
	return term, m, r
}
