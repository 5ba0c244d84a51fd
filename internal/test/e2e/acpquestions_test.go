//go:build unix

package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
)

func TestACPOnlyAChoiceResolvesAnApproval(t *testing.T) {
	u, m, e := inEditor(t)
	first := e.prompt("Make a file")
	long := "touch allowed # " + strings.Repeat("x", 200) + " the end"
	m.next().call("run_command", `{"command":"`+long+`"}`)
	contains(t, e.dialog(), `"toolCallId":"c1"`, "$ "+long, `"allow_once"`, `"reject_once"`)

	// A closed dialog and a message both leave it open, and it is put again.
	e.respond(object{"outcome": object{"outcome": "cancelled"}})
	e.shows("still waits")
	second := e.prompt("yes")
	e.dialog()
	equal(t, len(e.info().Questions), 1)
	equal(t, u.has("allowed"), false)
	e.choose("allow")
	r := m.next()
	equal(t, u.has("allowed"), true)
	equal(t, r.last(), "yes")

	r.call("run_command", `{"command":"touch rejected"}`)
	e.dialog()
	e.choose("reject")
	r = m.next()
	contains(t, r.texts("tool")[1], "denied")
	r.answer("I left it.")
	e.stops(first, "end_turn")
	e.stops(second, "end_turn")
	equal(t, u.has("rejected"), false)
	contains(t, strings.Join(e.thread(), "\n"), "c1 pending execute: run_command touch allowed", "c1 completed", " failed\nagent: I left it.")
}

func TestACPPutsASubagentsApproval(t *testing.T) {
	u, m, e := inEditor(t)
	prompt := e.prompt("Delegate")
	m.next().call("delegate", `{"task":"Make a file"}`)
	m.next().call("run_command", `{"command":"touch made"}`)
	contains(t, e.dialog(), `"toolCallId":"`+e.session+`~`, "from subagent")
	e.choose("allow")
	m.next().answer("Made.")
	m.next().answer("It is made.")
	e.stops(prompt, "end_turn")
	equal(t, u.has("made"), true)
}

func TestACPAnApprovalOverridesOnlyTheEditorsOwnSteers(t *testing.T) {
	u, m, e := inEditor(t)
	remote := must(host.Connect(host.Folder(u.data), "", "")).Session(e.session)
	e.prompt("Make files")
	m.next().call("run_command", `{"command":"touch foreign"}`)
	e.dialog()
	must(remote.Send(t.Context(), event.Message{Mode: event.Steer, Text: "From elsewhere"}))
	e.result(e.steering("Mine, and later", ""))
	e.choose("allow")
	e.shows("but the call was skipped")

	m.next().call("run_command", `{"command":"touch reworded"}`)
	e.dialog()
	e.result(e.steering("Mine at first", ""))
	must(remote.Edit(t.Context(), e.info().Inbox[0].ID, event.Edit{Text: new("Reworded elsewhere")}))
	e.choose("allow")

	m.next().call("delegate", `{"task":"Make a file"}`)
	m.next().call("run_command", `{"command":"touch own"}`)
	e.dialog()
	e.result(e.steering("Mine alone", ""))
	e.choose("allow")
	m.next()
	equal(t, []bool{u.has("foreign"), u.has("reworded"), u.has("own")}, []bool{false, false, true})

	e.load(e.session + "~1")
	e.shows("The subagent read a message copied from")
	equal(t, strings.Contains(strings.Join(e.thread(), "\n"), "user: Mine alone"), false)
}

func TestACPAlwaysAllowsTheSameCommand(t *testing.T) {
	u, m, e := inEditor(t)
	e.prompt("Count")
	m.next().call("run_command", `{"command":"echo x >> count"}`)
	contains(t, e.dialog(), `"allow_always"`, "trusting whatever it comes to run")
	e.choose("always")
	m.next().call("run_command", `{"command":"echo x >> count"}`)
	m.next()
	equal(t, string(must(os.ReadFile(filepath.Join(u.dir, "count")))), "x\nx\n")
}

func TestACPCancelWithdrawsAnApproval(t *testing.T) {
	u, m, e := inEditor(t)
	prompt := e.prompt("Make a file")
	m.next().call("run_command", `{"command":"touch made"}`)
	e.dialog()
	e.cancel()
	e.stops(prompt, "cancelled")
	e.prints(`\{"withdrawn":1\}`)
	e.choose("allow")
	e.quit()
	equal(t, u.has("made"), false)
}

func TestACPAsksInADialog(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	e := u.editor(object{"elicitation": object{"form": object{}}}, m.flags()...).open()
	prompt := e.prompt("Deploy")
	m.next().call("ask_human", `{"question":"Which branch?"}`)
	contains(t, e.dialog(), "Which branch?")
	e.respond(object{"action": "accept", "content": object{"answer": "release"}})
	r := m.next()
	contains(t, r.texts("tool")[0], "release")

	r.call("request_user_input", acpForm)
	contains(t, e.dialog(), "Where to?", `"enum":["eu","us"]`)
	e.respond(object{"action": "accept", "content": object{"region": "eu", "copies": 2}})
	r = m.next()
	contains(t, r.texts("tool")[1], `"region":"eu"`, `"copies":2`)

	r.call("ask_human", `{"question":"Why?"}`)
	e.dialog()
	e.respond(object{"action": "decline"})
	r = m.next()
	contains(t, r.texts("tool")[2], "dismissed")

	// A dialog that is closed leaves its question to the thread.
	r.call("ask_human", `{"question":"When?"}`)
	e.dialog()
	e.respond(object{"action": "cancel"})
	e.stops(prompt, "end_turn")
	e.prompt("Today")
	contains(t, m.next().texts("tool")[3], "Today")
}

func TestACPAsksInTheThread(t *testing.T) {
	u, m, e := inEditor(t)
	prompt := e.prompt("Deploy")
	m.next().call("ask_human", `{"question":"Which branch?"}`)
	e.stops(prompt, "end_turn")
	e.quit()

	e = u.editor(object{}, m.flags()...).load(e.session)
	contains(t, strings.Join(e.thread(), "\n"), "agent: Which branch?\nagent: **Steerway:** Your next message is the answer.")
	equal(t, e.result(e.steering("Be careful", "")), `{"outcome":"injected"}`)
	pdf := object{"uri": "file:///a.pdf", "blob": base64.StdEncoding.EncodeToString([]byte("%PDF-1.7"))}
	e.stops(e.promptWith(acpText("See this"), object{"type": "resource", "resource": pdf}), "end_turn")
	e.shows("cannot hold an image or a PDF")
	prompt = e.prompt("release")
	r := m.next()
	contains(t, r.texts("tool")[0], "release")
	equal(t, r.said(), []string{"Deploy", "Be careful"})

	r.call("request_user_input", acpForm)
	e.stops(prompt, "end_turn")
	e.shows("copies (integer)")
	e.stops(e.prompt("somewhere"), "end_turn")
	e.shows("does not begin with a field's name")
	e.stops(e.prompt("region: mars"), "end_turn")
	e.shows("do not fit the form")
	prompt = e.prompt("Region: EU\r\n\r\ncopies: 2\r\n")
	r = m.next()
	contains(t, r.texts("tool")[1], `"region":"eu"`, `"copies":2`)

	r.call("ask_human", `{"question":"Why?"}`)
	e.stops(prompt, "end_turn")
	prompt = e.prompt("Dismiss")
	next := e.prompt("Not an answer")
	r = m.next()
	contains(t, r.texts("tool")[2], "dismissed")
	e.settle()
	r.answer("Done.")
	e.stops(prompt, "end_turn")
	r, prompt = m.next(), next
	equal(t, r.last(), "Not an answer")

	r.call("ask_human", `{"question":"When?"}`)
	e.stops(prompt, "end_turn")
	e.cancel()
	prompt = e.prompt("Something else")
	echo(m.next())
	e.stops(prompt, "end_turn")
	e.shows("You said: Something else")
}
