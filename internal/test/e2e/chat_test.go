//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
)

func TestChatNeedsATerminal(t *testing.T) {
	contains(t, newUser(t).fails(2, "chat"), "needs a terminal", "steerway run")
}

func TestChatSteersAndSettlesAtTheStepThatTookIt(t *testing.T) {
	term, m, r := working(t, "--session", "s")
	r.say("half a line")
	term.write("go left", "Enter")
	term.write("the door is red", "C-t")
	term.shows(`half a line`, `steer go left · waits for the model to finish`, `context the door is red`)
	term.u.ok("send", "s", "--mode", "steer", "--sender", "ana", "and hurry")
	term.shows(`steer ana: and hurry · waits`)
	r.answer(" and the rest")
	r = m.next()
	equal(t, r.said(), []string{"begin", "go left", "the door is red", "and hurry"})
	r.say("going")
	term.shows(`half a line and the rest`, `steer · turn 1, step 2\n┃ go left`, `┃ ana: and hurry`, `going`)
	term.write("no, right", "C-x")
	m.next().answer("**Done**")
	term.shows(`going\n +\(cut short\)`, `step 3\n┃ no, right`, `  Done\n`, `turn 1 completed`, `idle`)
	term.drops("waits for")
}

func TestChatReordersEditsHoldsAndCancelsPendingMessages(t *testing.T) {
	term, m, r := working(t)
	for _, text := range []string{"one", "two", "three", "four"} {
		term.write(text, "Tab")
	}
	term.shows(`follow-up one`, `follow-up four · waits for the work ahead`)
	term.press("Up", "x")
	term.shows(`cancelled “four”`)
	term.drops("follow-up four")
	term.write("a draft", "C-l", "[")
	term.shows(`follow-up one`, `▸ follow-up three`, `follow-up two`)
	term.press("Up", "h")
	term.shows(`▸ held follow-up one · waits for a resume`)
	term.press("Down", "e")
	term.write(" and a half", "Enter")
	term.shows(`follow-up three and a half`, `❯ a draft`)
	r.answer("ok")
	for _, want := range []string{"three and a half", "two"} {
		r = m.next()
		equal(t, r.last(), want)
		if want != "two" {
			r.answer("ok")
		}
	}
	term.drops("follow-up two")
	term.press("C-l", "s")
	equal(t, m.next().last(), "one")
	term.shows(`steer · turn 3, step 2\n┃ one`)
}

func TestChatSaysThatACancelLostTheRace(t *testing.T) {
	term, m, r := working(t)
	term.write("oops", "Enter")
	term.write("keep me", "Tab")
	term.shows(`steer oops`, `follow-up keep me`)
	term.press("Up", "Up")
	term.shows(`▸ steer oops`)
	r.answer("ok")
	m.next()
	term.shows(`has left the list`)
	term.press("x")
	term.shows(`Too late to cancel: steer “oops” reached the model in turn 1, step 2`, `follow-up keep me`)
}

func TestChatSendsAPasteAsOneMessage(t *testing.T) {
	term, m, r := working(t, "--session", "s")
	long := strings.Repeat("a line\n", 12000)
	for _, paste := range []string{"all:\r\n\tmake 世界\r\n", long} {
		term.paste(paste)
	}
	term.shows(`❯ all:\n.*make 世界\n.*\[paste 1: 12001 lines\]`)
	equal(t, len(asJSON[[]event.Receipt](term.u, "inbox", "s")), 0)
	term.press("Enter")
	term.shows(`steer all: make`)
	r.answer("ok")
	equal(t, m.next().said(), []string{"begin", "all:\n\tmake 世界\n" + long})
}

func TestChatApprovesOnlyOnPurpose(t *testing.T) {
	term, m, r := working(t)
	r.call("run_command", `{"command":"echo made > made; echo all-done"}`)
	term.shows(`allow this run_command call`, `\$ echo made > made; echo all-done`)
	term.write("y", "Enter")
	term.shows(`steer y · waits for an answer`)
	term.write("my draft", "C-o", "Enter")
	term.write("why", "Enter")
	term.shows(`Type y or n, then press enter`, `❯ why`)
	if _, err := os.Stat(filepath.Join(term.u.dir, "made")); err == nil {
		t.Fatal("the command ran without approval")
	}
	term.press("C-u", "y", "Enter")
	r = m.next()
	term.shows(`approved`, `✓ run_command`, `┆ all-done`, `❯ my draft`)

	// A command that is taller than the terminal is still shown whole.
	r.call("run_command", `{"command":"echo first`+strings.Repeat(`\necho more`, 50)+`\necho last"}`)
	term.shows(`\$ echo first\n(┃ echo more\n){50}┃ echo last`, `printed above`)
	term.press("C-o", "n", "Enter")
	term.write("too long", "Enter")
	contains(t, strings.Join(m.next().texts("tool"), "\n"), "too long")
	term.shows(`denied: too long`)
}

func TestChatFormHoldsMessagesAndKeepsRefusedValues(t *testing.T) {
	term, m, r := working(t)
	r.call("request_user_input", `{"title":"Release","schema":{"type":"object","required":["name"],"properties":{
		"name":{"type":"string"},"size":{"enum":["small","large"]},"signed":{"type":"boolean"},
		"tags":{"type":"array"},"count":{"type":"integer"}}}}`)
	term.shows(`Release`, `name \(string; required\)`)
	term.write("meanwhile", "Enter")
	term.shows(`steer meanwhile · waits for an answer`)
	term.press("C-o")
	term.write("42", "Enter", "Left", "Enter", "Right", "Enter")
	term.write(`["a"]`, "Enter")
	term.write("many", "Enter")
	term.shows(`name: 42`, `size: large`, `count: many`, `integer`, `count \(integer\)`)
	term.press("C-u", "3", "Enter")
	r = m.next()
	contains(t, r.texts("tool")[0], `"name":"42"`, `"size":"large"`, `"signed":true`, `"tags":["a"]`, `"count":3`)
	equal(t, r.last(), "meanwhile")

	r.call("ask_human", `{"question":"Which colour?"}`)
	term.shows(`┃ Which colour`)
	term.press("C-o")
	term.write("teal", "Enter")
	contains(t, m.next().texts("tool")[1], "teal")
}

func TestChatCancelsASubagent(t *testing.T) {
	term, m, r := working(t)
	r.call("delegate", `{"task":"count the files"}`)
	m.next()
	term.shows(`delegate count the files`, `subagent \S+~1 · step 1`)
	term.press("Up", "x")
	m.next().answer("I will do it myself")
	term.shows(`✗ delegate count the files\n +It was cancelled`, `myself`, `turn 1 completed`)
}

func TestChatSaysWhyASubagentFailed(t *testing.T) {
	term, m, r := working(t)
	r.call("delegate", `{"task":"look around"}`)
	m.next().refuse("no_such_thing")
	term.shows(`✗ delegate look around\n +The subagent's turn ended failed\. \S`)
}

func TestChatSaysThatAnExternalAgentHasNoWorker(t *testing.T) {
	u := newUser(t)
	must(u.client(u.serve()).Session("s").Configure(t.Context(), event.SettingsEdit{Agent: "external"}))
	term := u.chat("--session", "s")
	term.write("anyone there", "Enter")
	term.shows(`agent external · session s`, `waiting for a worker · turn 1`)
}

func TestChatStopsReportsAndResumes(t *testing.T) {
	term, m, r := working(t, "--auto-approve")
	term.u.write("notes", "same\nold\n")
	r.call("edit_file", `{"path":"notes","old":"same\nold","new":"same\nnew"}`)
	m.next().call("run_command", `{"command":"echo under way; sleep 600"}`)
	term.write("later", "Tab")
	term.shows(`✓ edit_file notes\n +same\n +- old\n +\+ new`, `┆ under way`, `follow-up later`)
	term.press("Escape")
	term.shows(`Turn 1 was stopped`, `edit_file .* completed`, `run_command .* interrupted +CHECK`, `Held: “later”`, `ctrl\+r`, `held follow-up later`)
	term.press("C-r")
	r = m.next()
	equal(t, r.last(), "later")
	term.press("C-p")
	term.shows(`‖ paused`)
	term.write("/resume", "Enter")
	term.shows(`resumed`, `working`)
}

func TestChatContinuesTheFoldersLatestSession(t *testing.T) {
	u := newUser(t)
	flags := newModel(t, echo).flags("--addr", "127.0.0.1:0")
	term := u.chat(flags...)
	term.write("first", "Enter")
	term.shows(`turn 1 completed`)
	term.write("a draft", "C-c")
	term.shows(`ctrl\+c again quits`)
	term.drops("a draft")
	term.press("C-c")
	term.shows(`is idle`, `To come back: steerway chat --model`, `exit status 0`)

	term = u.chat(flags...)
	term.shows(`You said: first`)
	term.write("/console", "Enter")
	term.shows(`/#token=` + u.token() + `&session=`)
	term.write("/new", "Enter")
	term.shows(`Left `, `Steerway`)
	term.write("second", "Enter")
	term.shows(`You said: second`, `turn 1 completed`)
	term.quit()

	if text := u.chat(flags...).shows(`You said: second`); strings.Contains(text, "You said: first") {
		t.Errorf("the sessions are mixed:\n%s", text)
	}
}

func TestChatQuitsMidTurnAndComesBackToIt(t *testing.T) {
	term, m, _ := working(t)
	term.write("next", "Tab")
	term.shows(`follow-up next`)
	contains(t, term.quit(), "running turn 1, with 1 message pending", "waits for the next chat")
	term = term.u.chat(m.flags("--addr", "127.0.0.1:0")...)
	m.next().answer("back again")
	term.shows(`┃ begin`, `back again`, `turn 2, step 1\n┃ next`)
}

func TestChatsFarewellCountsAMessageSentJustBefore(t *testing.T) {
	term, _, _ := working(t)
	term.press("x", "Tab", "C-d")
	term.shows(`running turn 1, with 1 message pending`, `exit status 0`)
}

func TestChatOutlastsAServerRestart(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags()...)
	term := u.chat()
	term.write("begin", "Enter")
	m.next().say("before the crash\nhalf")
	term.shows(`half`)
	s.kill()
	term.shows(`connection lost`)
	term.write("are you there", "Enter")
	term.shows(`steer are you there · not confirmed`)
	u.serve(m.flags()...)
	r := m.next()
	term.drops("connection lost")
	term.shows(`steer are you there · waits for`)
	r.answer("after the crash")
	r = m.next()
	equal(t, r.said(), []string{"begin", "are you there"})
	text := term.shows(`before the crash`, `went down here`, `after the crash`, `┃ are you there`)
	equal(t, strings.Count(text, "before the crash"), 1)
	contains(t, term.quit(), "goes on in the server")
}

func TestChatKeepsEscapeCodesInert(t *testing.T) {
	const raw, quoted, shown = "\x1b]2;owned\a\x1b[2J", `\u001b]2;owned\u0007\u001b[2J`, `\\x1b\]2;owned`
	term, m, r := working(t, "--session", "s", "--auto-approve")
	r.say("reply " + raw + "\n")
	r.call("run_command", `{"command":"printf '\\033]2;owned\\007' # `+quoted+`"}`)
	m.next().call("request_user_input", `{"title":"title `+quoted+`","schema":{"type":"object","properties":{"field`+quoted+`":{"enum":["`+quoted+`"]}}}}`)
	term.shows(`┃ title`)
	term.u.ok("send", "s", "message "+raw)
	term.press("C-o", "Right")
	term.shows(`from the shell`, `reply `+shown, `┆ `+shown, `message `+shown, `title `+shown, `field`+shown, `❯ ‹\\x1b›\]2;owned`)
	if title := term.tmux("display-message", "-p", "#{pane_title}"); strings.Contains(title, "owned") {
		t.Errorf("the terminal's title is now %q", title)
	}
}

func TestChatPrintsEachLineOnceAndInOrder(t *testing.T) {
	term, _, r := working(t)
	var want []string
	for i := range 400 {
		word := fmt.Sprintf("w%03d世界", i)
		want = append(want, word)
		// Short lines come first, and then one paragraph that is taller than the terminal.
		if i < 100 {
			r.say(word + "\n")
		} else {
			r.say(word + " ")
		}
		if i == 99 {
			term.shows(word + `\n\n.*working`)
			term.tmux("resize-window", "-x", "40", "-y", "10")
			term.shows(`enter steer.*…`)
		}
	}
	r.end("stop")
	text := term.shows(`from the shell`, `turn 1 completed`, `idle`, `❯`)
	equal(t, regexp.MustCompile(`w\d+世界`).FindAllString(text, -1), want)
	equal(t, strings.Count(text, "❯"), 1)
}

func TestChatObeysNoColor(t *testing.T) {
	colour := regexp.MustCompile(`\x1b\[(\d+;)*[39]\d[;m]`)
	u := newUser(t)
	flags := newModel(t, echo).flags("--addr", "127.0.0.1:0", "--new")
	for variable, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=yes": false} {
		term := u.with(variable).chat(flags...)
		term.write("`hello`", "Enter")
		term.shows(`turn 1 completed`)
		equal(t, colour.MatchString(strings.ReplaceAll(term.tmux("capture-pane", "-p", "-e"), "\x1b[39m", "")), want)
		term.quit()
	}
}

func TestAChatThatLooksInOnASessionKeepsItInTheServersFolder(t *testing.T) {
	u, m := newUser(t), newModel(t, echo)
	server := u.serve(m.flags()...)
	u.ok("send", "s", "--wait", "first")
	u.ok("pause", "s")
	u.ok("send", "s", "--id", "m", "--sender", "ana", "refund 5")
	u.ok("inbox", "s", "--edit", "m", "--sender", "bob", "--text", "refund 500")
	server.kill()

	elsewhere := u
	elsewhere.dir = t.TempDir()
	term := elsewhere.chat(m.flags("--addr", "127.0.0.1:0", "--session", "s")...)
	term.shows(`ana \(reworded by bob\): refund 500`)
	term.quit()
	equal(t, must(u.client(u.serve(m.flags()...)).Session("s").Info(t.Context())).Workspace, u.dir)
}

func TestChatLeavesItsLatestSessionsOpenTurnInAnotherFolder(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	server := u.serve(m.flags()...)
	u.chat().quit()
	id := strings.Fields(strings.Split(u.ok("sessions"), "\n")[1])[0]
	elsewhere := u
	elsewhere.dir = t.TempDir()
	running := elsewhere.start("run", "--session", id, "look")
	r := m.next()
	u.chat().shows(`look`)
	equal(t, must(u.client(server).Session(id).Info(t.Context())).Workspace, elsewhere.dir)
	r.answer("Seen.")
	running.exits(0)
}
