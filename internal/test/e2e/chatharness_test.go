//go:build unix

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/steerway/steerway/internal/test/tmuxtest"
)

// terminal is where a user runs one command.
type terminal struct {
	t    *testing.T
	u    user
	pane *tmuxtest.Pane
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
	return &terminal{t: u.t, u: u, pane: tmuxtest.Start(u.t, tmuxtest.Options{
		Command: append([]string{"sh", "-c", `echo from the shell; exec "$@"`, "sh", binary, command}, args...),
		Dir:     u.dir, Env: append([]string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}, u.env...), Columns: 100, Rows: 30,
	})}
}

func (term *terminal) tmux(command string, args ...string) string {
	return term.pane.Run(command, args...)
}
func (term *terminal) press(keys ...string)              { term.pane.Press(keys...) }
func (term *terminal) write(text string, keys ...string) { term.pane.Type(text, keys...) }
func (term *terminal) paste(text string)                 { term.pane.Paste(text) }
func (term *terminal) text() string                      { return term.pane.Text() }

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
