//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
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

func TestPromptShowsALongApprovalsStartAndNoticesWhenAnotherTakesItsPlace(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	term := u.onTerminal("run", m.run("--session", "s", "begin")[1:]...)
	r := m.next()
	r.beginCall(0, "delegate", `{"task":"first"}`)
	r.beginCall(1, "delegate", `{"task":"second"}`)
	r.end("tool_calls")
	long := `{"command":"touch made` + strings.Repeat(`\n`, 60) + `echo hello"}`
	m.next().call("run_command", long)
	m.next().call("run_command", long)
	asked := regexp.MustCompile(`approval (\S+),`).FindStringSubmatch(term.shows(`Allow it\?`))[1]
	contains(t, term.tmux("capture-pane", "-p"), "$ touch made ⏎ echo hello")

	u.ok("answer", "s", asked, "--deny")
	m.next().answer("denied")
	term.shows(`Allow it\?`, `touch made`, `Allow it\?`)
	term.write("y", "Enter")
	term.shows(`took the place of a question`)
	equal(t, len(asJSON[[]event.Question](u, "questions")), 1)
	term.write("y", "Enter")
	contains(t, m.next().result(), "hello")
}

func TestPromptFormStartsAtItsDefaultsAndKeepsRefusedValues(t *testing.T) {
	term, m, r := running(t)
	r.call("request_user_input", `{"title":"Order","schema":{"type":"object","required":["name"],"properties":{
		"name":{"type":"string"},"size":{"oneOf":[{"const":"42","title":"Small"},{"const":"44"}],"default":"42"},
		"count":{"type":"integer","maximum":5}}}}`)
	term.shows(`Fill it in`)
	term.press("y", "Enter", "Enter")
	term.shows(`Fill in name: it is required`)
	term.press("Ana", "Enter", "Enter", "9", "Enter")
	term.shows(`maximum`, `Fill it in`)
	term.press("y", "Enter", "Enter", "Enter", "BSpace", "3", "Enter")
	contains(t, m.next().result(), `{"count":3,"name":"Ana","size":"42"}`)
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
