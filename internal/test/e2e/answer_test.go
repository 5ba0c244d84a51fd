//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway/event"
)

func (r *request) command(line string) {
	r.call("run_command", string(must(json.Marshal(object{"command": line}))))
}

// result returns the last tool result that the model was sent.
func (r *request) result() string {
	results := r.texts("tool")
	return results[len(results)-1]
}

// question waits until session s, at work on its message "first", has one open,
// and returns its id.
func (u user) question() string {
	u.t.Helper()
	res := decode[result](u.t, u.start("send", "s", "--id", "first", "--wait", "--json", "go").exits(7).stdout.String())
	return res.Questions[0].ID
}

func (u user) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(u.dir, name)) // a missing file is empty
	return string(data)
}

func TestAnswerTakesEachKindOnceAndOnlyInItsOwnWay(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	u.serve(m.flags()...)
	u.ok("send", "s", "--id", "first", "go")
	m.next().command("echo ran >> log # \x1b[2K\r\u200b")
	id := u.question()
	for _, list := range []string{"answer", "inbox"} {
		contains(t, u.ok(list, "s"), `$ echo ran >> log # \x1b[2K\r\u200b`, "steerway answer s "+id+" --approve")
	}
	contains(t, u.fails(2, "answer", "s", "--approve"), "must name its question")
	contains(t, u.fails(1, "answer", "s", "q0", "--approve"), "no question")
	contains(t, u.fails(1, "answer", "s", id, "--text", "yes"), "this is an approval")
	u.fails(2, "answer", "s", id, "--approve", "--deny")
	equal(t, u.read("log"), "")
	u.ok("answer", "s", id, "--approve")
	contains(t, u.ok("answer", "s", id, "--approve"), "approved")
	contains(t, u.fails(1, "answer", "s", id, "--deny"), "already answered")

	m.next().command("echo again >> log")
	u.ok("answer", "s", u.question(), "--deny", "--reason", "once is enough")
	r := m.next()
	contains(t, r.result(), "[denied]", "once is enough")
	equal(t, u.read("log"), "ran\n")

	r.call("ask_human", `{"question":"Which branch?"}`)
	id = u.question()
	equal(t, asJSON[[]event.Question](u, "answer", "s")[0].Text, "Which branch?")
	contains(t, u.fails(1, "answer", "s", id, "--approve"), "this is a question")
	u.ok("answer", "s", id, "--text", "main")
	r = m.next()
	equal(t, r.result(), "main")

	const form = `{"title":"Deploy","schema":{"type":"object","required":["zone"],
		"properties":{"zone":{"enum":["eu","us"]},"count":{"type":"integer","title":"How many"}}}}`
	r.call("request_user_input", form)
	id = u.question()
	contains(t, u.ok("answer", "s", id), "- zone (one of \"eu\", \"us\"; required)\n  ? - count (integer) How many")
	contains(t, u.fails(2, "answer", "s", id, "--values", "zone=eu"), "not JSON")
	contains(t, u.fails(1, "answer", "s", id, "--values", `{"zone":"mars"}`), "still open")
	u.piping("\ufeff{\"zone\": \"eu\"}\r\n").ok("answer", "s", id, "--values", "-")
	r = m.next()
	equal(t, r.result(), `{"zone":"eu"}`)

	r.call("request_user_input", form)
	u.ok("answer", "s", u.question(), "--dismiss")
	r = m.next()
	contains(t, r.result(), "dismissed")
	r.answer("Done.")
	contains(t, u.start("send", "s", "--id", "first", "--wait", "go").exits(0).stderr.String(), "denied", "cancelled")
	equal(t, u.ok("answer", "s", "--json"), "[]\n")
}

func TestAQuestionSurvivesAKillWithASteerBehindIt(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	first := u.serve(m.flags()...)
	u.ok("send", "s", "--id", "first", "go")
	m.next().call("ask_human", `{"question":"Which branch?"}`)
	id := u.question()
	contains(t, u.ok("send", "s", "and be quick"), "steer", "waits for an answer")
	first.kill()

	u.serve(m.flags()...)
	equal(t, u.question(), id)
	u.ok("answer", "s", id, "--text", "main")
	// A request made before the answer would come first, and lack it.
	r := m.next()
	equal(t, r.texts("tool"), []string{"main"})
	equal(t, r.said(), []string{"go", "and be quick"})
	equal(t, r.Messages[len(r.Messages)-1].Role, "user")
	equal(t, len(m.requests), 0)
}

func TestRunWithNoTerminalSaysHowToAnswer(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	p := u.piping("y\n").start(m.run("--session", "s", "go")...)
	m.next().command("echo ran >> log")
	complaint := p.exits(7).stderr.String()
	contains(t, complaint, "$ echo ran >> log", "steerway serve --model openai-compatible/org/scripted --base-url "+m.url)
	equal(t, u.read("log"), "")

	u.serve(m.flags()...)
	_, hint, _ := strings.Cut(complaint, "  steerway ")
	hint, _, _ = strings.Cut(hint, "\n")
	u.ok(strings.Fields(hint)...)
	m.next()
	equal(t, u.read("log"), "ran\n")
}

func TestASubagentIsShownAnsweredAtItsRootAndCancelled(t *testing.T) {
	u := newUser(t)
	m := newModel(t, nil)
	u.write("c.yaml", "agents:\n  lead:\n  aide:\n    instructions: You help.\n")
	u.serve(m.flags("--config", "c.yaml")...)
	u.ok("send", "s", "--id", "first", "go")
	m.next().call("delegate", `{"task":"tidy up","agent":"aide"}`)
	r := m.next()
	equal(t, r.ownInstructions(), "You help.")
	r.command("echo tidy")
	id := u.question()
	contains(t, u.ok("inbox", "s"), "s~1", "tidy up", id+", from subagent s~1")
	u.ok("answer", "s", id, "--approve")
	m.next()

	u.fails(2, "stop", "s", "--call", "c1", "--clear")
	u.ok("stop", "s", "--call", "c1")
	r = m.next()
	contains(t, r.result(), "[cancelled]")
	u.fails(1, "stop", "s", "--call", "c1")
	u.start("watch", "s").prints(`(?s)subagent s~1 is at work.*approved.*! delegate: It was cancelled.*\n +run_command +c1 +completed`)
	contains(t, u.start("stop", "s").exits(0).stdout.String(), "(subagent s~1)", "    run_command")
}

// untilReleased keeps a command running until a file "release" appears, or the
// test's folder goes.
const untilReleased = `while [ ! -e release ] && [ -d "$PWD" ]; do sleep 0.05; done`

func TestShutdownLetsACommandFinishUnlessSignalledAgain(t *testing.T) {
	for name, again := range map[string]bool{"one signal": false, "two signals": true} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			m := newModel(t, nil)
			first := u.serve(m.flags("--auto-approve", "--grace", "10m")...)
			u.ok("send", "s", "go")
			watch := u.start("watch", "s")
			m.next().command("echo began >> log; echo began; " + untilReleased + "; echo ended")
			watch.prints("┆ began")
			first.signal(syscall.SIGTERM)
			first.says(&first.stderr, "shutting down")
			want := "began\nended"
			if again {
				want = "may have had effects"
				first.signal(syscall.SIGTERM)
			} else {
				u.write("release", "")
			}
			first.exits(0)

			u.serve(m.flags("--auto-approve")...)
			contains(t, m.next().result(), want)
			equal(t, u.read("log"), "began\n")
		})
	}
}
