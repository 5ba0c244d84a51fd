//go:build unix

package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/internal/cli/host"
)

func (e *editor) inbox() (texts []string) {
	e.t.Helper()
	for _, r := range e.info().Inbox {
		texts = append(texts, r.Text)
	}
	return texts
}

func (e *editor) info() event.Session {
	e.t.Helper()
	conn := must(host.Connect(host.Folder(e.user.data), "", e.session))
	return must(conn.Session(e.session).Info(e.t.Context()))
}

func (u user) has(name string) bool {
	_, err := os.Stat(filepath.Join(u.dir, name))
	return err == nil
}

func TestACPStreamsATurnAndReplaysItAfterARestart(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	u.write("notes.txt", "the sky is green")
	e := u.editor(object{}, m.flags()...).open()
	image := base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\n"))
	prompt := e.promptWith(
		acpText("Fix it"), acpText(" "),
		object{"type": "resource_link", "name": "my notes", "uri": "file:///my%20notes.txt"},
		object{"type": "resource", "resource": object{"uri": "file:///a.md#L1", "text": "```go"}},
		object{"type": "image", "mimeType": "image/png", "data": image},
	)
	r := m.next()
	equal(t, r.said(), []string{"Fix it", "@my notes (/my notes.txt)", "/a.md#L1:\n````\n```go\n````", "image_url"})
	r.frames <- object{"delta": object{"reasoning_content": "Which file?"}}
	e.shows("Which file?")
	r.say("Let me ")
	e.shows("Let me ")
	r.say("fix it.")
	r.call("edit_file", `{"path":"notes.txt","old":"green","new":"blue"}`)
	m.next().answer("Fixed.")
	e.stops(prompt, "end_turn")
	turn := []string{
		"agent_thought: Which file?", "agent: Let me fix it.",
		"c1 pending edit: edit_file notes.txt", "c1 in_progress", "c1 completed", "agent: Fixed.",
	}
	e.hasThread(turn...)
	contains(t, e.stdout.String(), `"oldText":"green"`, `"locations":[{"path":"`+u.dir+`/notes.txt"}]`)
	equal(t, string(must(os.ReadFile(filepath.Join(u.dir, "notes.txt")))), "the sky is blue")
	e.quit()

	e = u.editor(object{}, m.flags()...).load(e.session)
	e.hasThread(append([]string{"user: Fix it\n\n@my notes (/my notes.txt)\n\n/a.md#L1:\n````\n```go\n````image/png" + image}, turn...)...)
	prompt = e.prompt("Thanks")
	r = m.next()
	contains(t, strings.Join(r.texts("assistant"), "\n"), "Fixed.")
	r.say("You are wel")
	r.end("length")
	e.stops(prompt, "max_tokens")
}

func TestACPShowsAStreamingCallUntilASteerCutsIt(t *testing.T) {
	u, m, e := inEditor(t)
	u.write("notes.txt", "the sky is green")
	prompt := e.prompt("Write")
	m.next().frames <- object{"delta": object{"tool_calls": []object{
		{"index": 0, "id": "c1", "function": object{"name": "read_file", "arguments": `{"path":"notes.txt"}`}},
		{"index": 1, "id": "c2", "function": object{"name": "write_file", "arguments": `{"path":"draft.txt","content":"Once`}},
	}}}
	e.shows(`Writing a call: write_file draft.txt`)
	e.result(e.steering("Leave that file", ""))
	m.next().answer("Left.")
	e.stops(prompt, "end_turn")
	e.shows(`"entries":[]`)
	e.hasThread("agent: **Steerway:** The reply was cut short by a steer; 1 call dropped: write_file.",
		"c1 pending read: read_file notes.txt", "c1 in_progress", "c1 completed", "agent: Left.")
}

func TestACPCancelWithdrawsPromptsAndKeepsSteers(t *testing.T) {
	u, m, e := inEditor(t, "--auto-approve")
	first := e.prompt("Build")
	m.next().call("run_command", `{"command":"echo compil''ing; exec tail -f /dev/null"}`)
	e.shows("compiling")
	second := e.prompt("Then deploy")
	equal(t, e.result(e.steering("Use clang", "")), `{"outcome":"injected"}`)
	u.ok("send", e.session, "From a script")
	e.cancel()
	e.stops(first, "cancelled")
	e.stops(second, "cancelled")
	e.settle()
	equal(t, e.inbox(), []string{"Use clang", "From a script"})
	equal(t, e.thread()[2:], []string{
		"c1 failed",
		"agent: **Steerway:** Not yet read, and going to the model with your next prompt: “Use clang”.",
		"agent: **Steerway:** Held until `steerway resume " + e.session + "`: “From a script”.",
	})
	contains(t, e.stdout.String(), "It may have had effects")

	third := e.prompt("Try again")
	r := m.next()
	equal(t, r.said(), []string{"Build", "Use clang", "Try again"})
	r.answer("Built.")
	e.stops(third, "end_turn")
	u.ok("resume", e.session)
	echo(m.next())
	e.shows("You said: From a script")
	contains(t, strings.Join(e.thread(), "\n"), "agent: Built.\nuser: From a script\n")
}

func TestACPCancelNeverOvertakesItsPrompt(t *testing.T) {
	u, m := newUser(t), newModel(t, func(*request) {})
	e := u.editor(object{}, m.flags()...).open()
	var prompts []int
	for range 20 {
		prompts = append(prompts, e.prompt("Go"))
		e.cancel()
	}
	for _, prompt := range prompts {
		e.stops(prompt, "cancelled")
	}
	e.settle()
	equal(t, e.info().Status, event.Idle)
	equal(t, e.inbox(), nil)
}

func TestACPPromptsSentTogetherGetTheirOwnTurnsInOrder(t *testing.T) {
	_, m, e := inEditor(t)
	texts := []string{"one", "two", "three", "four"}
	var prompts []int
	for _, text := range texts {
		prompts = append(prompts, e.prompt(text))
	}
	e.settle()
	for i, text := range texts {
		r := m.next()
		equal(t, r.last(), text)
		equal(t, strings.Count(e.stdout.String(), "stopReason"), i)
		echo(r)
		e.stops(prompts[i], "end_turn")
	}
	e.hasThread("agent: You said: one", "agent: You said: two", "agent: You said: three", "agent: You said: four")
}

func TestACPSteering(t *testing.T) {
	_, m, e := inEditor(t)
	const required = `{"outcome":"promptRequired","reason":"noRunningTurn"}`
	equal(t, e.result(e.steering("Too early", "promptRequired")), required)

	prompt := e.prompt("Review")
	r := m.next()
	equal(t, e.result(e.steering("Only the README", "promptRequired")), `{"outcome":"injected"}`)
	r.answer("Reviewing.")
	r = m.next()
	equal(t, r.said(), []string{"Review", "Only the README"})
	r.answer("The README is fine.")
	e.stops(prompt, "end_turn")
	e.hasThread("agent: Reviewing.", "agent: The README is fine.")

	before := e.info()
	equal(t, before.Turn, 1)
	equal(t, e.result(e.steering("Too late", "promptRequired")), required)
	e.refuses(e.steering("Misspelt", "promptRequierd"), -32602, "promptRequierd")
	equal(t, e.info().Seq, before.Seq)

	equal(t, e.result(e.steering("And the licence", "")), `{"outcome":"startedNewTurn"}`)
	r = m.next()
	equal(t, r.said(), []string{"Review", "Only the README", "And the licence"})
	r.refuse("no credit left")
	e.shows("no credit left") // no prompt is open to carry the failure
}

func TestACPSaysThatASteerWaitsForAResume(t *testing.T) {
	u, _, e := inEditor(t)
	u.ok("pause", e.session)
	e.result(e.steering("Only the README", ""))
	e.shows("The session is paused")
}

func TestACPAPromptReturnsWhenItNeedsAResume(t *testing.T) {
	u, m, e := inEditor(t)
	u.ok("pause", e.session)
	e.stops(e.prompt("Delegate"), "end_turn")
	e.shows("The session is paused. It goes on once it is resumed. Use `steerway resume " + e.session + "`.")
	u.ok("resume", e.session)
	r := m.next()
	equal(t, r.last(), "Delegate")

	queued := e.prompt("Then this")
	e.settle()
	r.call("delegate", `{"task":"Look around"}`)
	r = m.next()
	u.ok("pause", e.session+"~1")
	r.call("list_files", `{}`)
	e.stops(queued, "end_turn")
	e.shows("A subagent is paused")
	u.ok("resume", e.session+"~1")
	m.next().answer("Looked.")
	m.next().answer("Delegated.")
	echo(m.next())
	e.shows("You said: Then this")

	midTurn := e.prompt("Look again")
	r = m.next()
	u.ok("pause", e.session)
	r.call("list_files", `{}`)
	e.stops(midTurn, "end_turn")
	u.ok("resume", e.session)
	m.next().answer("Nothing new.")
	e.shows("Nothing new.")
}

func TestACPAFailedTurnIsAnErrorAndHoldsTheNextPrompt(t *testing.T) {
	u, m, e := inEditor(t)
	first, second := e.prompt("one"), e.prompt("two")
	e.settle()
	m.next().refuse("no credit left")
	e.refuses(first, -32603, "The turn failed", "no credit left")
	e.refuses(second, -32603, "has not run", "no credit left", "steerway resume "+e.session)
	u.ok("resume", e.session)
	echo(m.next())
	e.shows("You said: two")
}

func TestACPATurnOutlivesItsEditor(t *testing.T) {
	u, m, e := inEditor(t)
	e.prompt("Make a file")
	m.next().say("I wi")
	e.shows("I wi")
	e.quit()

	e = u.editor(object{}, m.flags()...).load(e.session)
	m.next().call("run_command", `{"command":"touch made"}`)
	e.dialog()
	e.order(object{"signal": "SIGKILL"})
	e.exits(128)

	e = u.editor(object{}, m.flags()...).load(e.session)
	contains(t, e.dialog(), "touch made")
	e.choose("allow")
	m.next().answer("Made.")
	e.shows("Made.")
	equal(t, u.has("made"), true)
	equal(t, e.thread()[0], "user: Make a file")
}

func TestACPUsesARunningServerAndWaitsOutItsRestart(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	s := u.serve(m.flags()...)
	e := u.editor(object{}).open()
	e.says(&e.stderr, "`steerway serve` at .* does the work")
	e.prompt("Explain")
	r := m.next()
	r.say("It is ")
	e.shows("It is ")
	e.quit()

	e = u.editor(object{}).load(e.session)
	e.shows("It is ")
	r.answer("simple.")
	e.shows("simple.")
	e.hasThread("user: Explain", "agent: It is simple.")

	prompt := e.prompt("More")
	e.settle() // or the shutdown could overtake the receipt
	m.next()
	s.signal(syscall.SIGTERM).exits(0)
	e.shows("The server has stopped")
	e.refuses(e.prompt("Anyone?"), -32603, "no server")
	u.serve(m.flags()...)
	echo(m.next())
	e.stops(prompt, "end_turn")
}

func TestACPWindowsEachRunTheirOwnSessions(t *testing.T) {
	u, first, window := inEditor(t)
	second := newModel(t, nil)
	e := u.editor(object{}, second.flags()...).open()
	prompt := e.prompt("Hello")
	r := second.next()
	e.refuses(e.request("session/load", object{"sessionId": window.session, "cwd": u.dir, "mcpServers": []object{}}), -32603, "is open in another `steerway acp`")
	window.quit()
	echo(r)
	e.stops(prompt, "end_turn")
	e.hasThread("agent: You said: Hello")
	e.quit()
	equal(t, len(first.requests), 0)
}

func TestACPLoadsASessionWithTheModelThatItRemembers(t *testing.T) {
	u, m := newUser(t), newModel(t, func(r *request) { r.answer("I am " + r.Model) })
	u.ok("run", "--addr", "127.0.0.1:0", "--model", "ollama/earlier", "--base-url", m.url, "--session", "s", "go")
	u.writeOwnConfig(filepath.Join(u.home(), ".config"), m.config("usual"))
	e := u.editor(object{}, "--base-url", m.url).load("s").load("s")
	e.stops(e.prompt("Again"), "end_turn")
	equal(t, strings.Contains(e.stdout.String(), "I am usual"), false)
	e.stops(e.open().prompt("Who?"), "end_turn")
	e.shows("I am usual")
	e.quit()
}

const acpForm = `{"title":"Where to?","schema":{"type":"object","required":["region"],"properties":{"region":{"type":"string","enum":["eu","us"]},"copies":{"type":"integer"}}}}`

func TestACPRefusesBadRequestsAndGoesOn(t *testing.T) {
	u, m, e := inEditor(t)
	e.refuses(e.request("session/new", object{"cwd": "project", "mcpServers": []object{}}), -32602, "absolute")
	e.refuses(e.request("session/load", object{"sessionId": "absent", "cwd": u.dir, "mcpServers": []object{}}), -32002, "absent")
	e.refuses(e.request("session/prompt", object{"sessionId": "absent", "prompt": []object{acpText("Hi")}}), -32002, "session/load")
	e.refuses(e.prompt(" \n"), -32602, "blank")
	e.refuses(e.promptWith(acpText("Listen"), object{"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}), -32602, "prompt[1]")
	e.refuses(e.promptWith(object{"type": "image", "mimeType": "image/png", "data": "?"}), -32602, "base64")
	e.refuses(e.prompt(strings.Repeat("x", 10<<20)), -32600, "10 MiB")
	prompt := e.prompt("Hello")
	r := m.next()
	equal(t, r.said(), []string{"Hello"})
	echo(r)
	e.stops(prompt, "end_turn")

	conn := must(host.Connect(host.Folder(u.data), "", ""))
	if err := conn.Session(e.session).Delete(t.Context()); err != nil {
		t.Fatal(err)
	}
	e.shows("cannot follow")
	contains(t, e.response(e.prompt("Still there?")).Error.Message, "cannot follow")
}

func TestACPAnswersAllOfAPipedInput(t *testing.T) {
	input := "\ufeff" + `{"jsonrpc":"2.0","id":"<a>","method":"initialize","params":{"protocolVersion":2}}` + "\r\n\r\nhello\n" +
		`{"jsonrpc":"2.0","method":"session/prompt","params":{}}` + "\n" +
		`{"jsonrpc":"2.0","method":"_unknown"}` + "\n" +
		`{"jsonrpc":"2.0","id":2,"method":"session/fork","params":{}}` + "\n" +
		`{"jsonrpc":"2.0","id":3,"method":"session/list"}`
	var codes []int
	for line := range strings.Lines(newUser(t).piping(input).ok("acp", "--addr", "127.0.0.1:0")) {
		codes = append(codes, decode[struct{ Error struct{ Code int } }](t, line).Error.Code)
	}
	equal(t, codes, []int{0, -32700, -32600, -32601, 0})
}

func TestACPLeavesOutSideQuestionsAndReplaysNothingThatWasRewound(t *testing.T) {
	u, m, e := inEditor(t)
	pdf := object{"uri": "file:///a.pdf", "mimeType": "application/pdf", "blob": base64.StdEncoding.EncodeToString([]byte("%PDF-1.7"))}
	prompt := e.prompt("One")
	m.next().answer("Kept.")
	e.stops(prompt, "end_turn")
	prompt = e.prompt("Two")
	m.next().call("write_file", `{"path":"notes.txt","content":"new"}`)
	last := m.next()

	s := must(host.Connect(host.Folder(u.data), "", "")).Session(e.session)
	must(s.Send(t.Context(), event.Message{ID: "why", Mode: event.Aside, Text: "Why?"}))
	aside := m.next()
	aside.say("Because")
	for frame := range s.View(t.Context(), event.ViewQuery{}) {
		if slices.ContainsFunc(frame.Updates, func(u event.Update) bool { return u.Text != nil }) {
			break
		}
	}
	aside.answer(".")
	must(s.Wait(t.Context(), "why", event.UntilDone))
	last.answer("Written.")
	e.stops(prompt, "end_turn")

	entries := must(s.Transcript(t.Context(), event.TranscriptQuery{})).Entries
	must(s.Rewind(t.Context(), event.Rewind{Before: entries[2].Message}))
	const note = "agent: **Steerway:** The conversation was rewound. Not undone: 1 call."
	e.shows("was rewound")
	e.hasThread("agent: Kept.", "c1 pending edit: write_file notes.txt", "c1 in_progress", "c1 completed", "agent: Written.", note)
	prompt = e.promptWith(acpText("Three"), object{"type": "resource", "resource": pdf})
	m.next().answer("Read.")
	e.stops(prompt, "end_turn")
	e.quit()

	e = u.editor(object{}, m.flags()...).load(e.session)
	e.hasThread("user: One", "agent: Kept.", note, "user: Three\n\n(the file a.pdf)", "agent: Read.")
	e.quit()
}
