//go:build unix

package e2e

import (
	"strings"
	"testing"
)

// running returns a run on a terminal, and the open request of its turn.
func running(t *testing.T) (*terminal, *model, *request) {
	m := newModel(t, nil)
	term := newUser(t).onTerminal("run", m.flags("begin", "--addr", "127.0.0.1:0")...)
	return term, m, m.next()
}

func TestPromptIgnoresEarlierTyping(t *testing.T) {
	term, m, r := running(t)
	term.press("y", "Enter", "y")
	term.shows(`y\ny`)
	r.call("run_command", `{"command":"true"}`)
	term.shows(`Allow it\?`)
	term.write("\rn\rnot now\r")
	contains(t, m.next().texts("tool")[0], "not now")
}

func TestPromptTakesAWholeAnswer(t *testing.T) {
	term, m, r := running(t)
	r.call("ask_human", `{"question":"Well?"}`)
	term.shows(`Your answer`)
	long := strings.Repeat("word ", 1200)
	term.paste("one\ntwo\n")
	term.write(long+"ac", "Left", "b", "Enter")
	answer := strings.ReplaceAll(m.next().texts("tool")[0], `\n`, "\n")
	contains(t, answer, "one\ntwo\n"+long+"abc")
}

func TestPromptIsLeftWithCtrlCOrCtrlD(t *testing.T) {
	for key, want := range map[string]string{"C-c": `was stopped(?s:.*)exit status 130`, "C-d": `exit status 7`} {
		t.Run(key, func(t *testing.T) {
			term, _, r := running(t)
			r.call("ask_human", `{"question":"Well?"}`)
			term.shows(`Your answer`)
			term.press(key)
			term.shows(want)
		})
	}
}
