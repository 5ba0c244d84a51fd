//go:build unix

package e2e

import (
	"testing"

	"github.com/steerway/steerway/event"
)

const serverCommand = `{"command":"echo listening; sleep 600","background":true}`

// replaceNotes has the model read a file and then rewrite one line of it.
func replaceNotes(u user, m *model, r *request) {
	u.write("notes", "same\nold\n")
	r.call("read_file", `{"path":"notes"}`)
	m.next().call("write_file", `{"path":"notes","content":"same\nnew\n"}`)
}

func TestChatShowsAReplacedFileAsADiffAndWhyACallNeedsApproval(t *testing.T) {
	term, m, r := working(t)
	replaceNotes(term.u, m, r)
	m.next().call("write_file", `{"path":".envrc","content":"x"}`)
	term.shows(`✓ write_file notes\n +same\n +- old\n +\+ new\n`, `allow this write_file call\?\n.*\.envrc.*\w`, `"content"`)
}

func TestChatShowsBackgroundWorkAndStopsItWhileIdle(t *testing.T) {
	term, m, r := working(t, "--auto-approve")
	r.call("run_command", serverCommand)
	m.next().call("run_command", `{"command":"sleep 601","background":true}`)
	m.next().answer("Both are up.")
	term.shows(`\(in the background\) run_command echo listening`, `\(in the background\) run_command sleep 601`, `idle · esc stops`)
	term.press("C-l", "x")
	term.shows(`background work of run_command has ended. It was cancelled`)
	term.press("Escape")
	term.shows(`No turn was open`, `run_command .* interrupted.*\(in the background\)`)
	term.drops("● (")
}

func TestQuittingAChatSaysThatItsBackgroundWorkEnds(t *testing.T) {
	term, m, r := working(t, "--auto-approve")
	r.call("run_command", serverCommand)
	m.next().answer("It is up.")
	term.shows(`idle · esc stops`)
	term.press("C-d")
	term.shows(`1 call in the background`, `in the background ends with this chat`, `exit status 0`)
}

func TestChatsReportOfATurnWaitsForItsBackgroundWork(t *testing.T) {
	term, m, r := working(t, "--auto-approve")
	r.call("run_command", serverCommand)
	m.next().say("Working")
	term.shows(`Working`)
	term.press("Escape")
	term.shows(`Turn 1 was stopped`, `run_command .* completed`, `run_command .* interrupted.*\(in the background\)`)
}

func TestAnEmptyChatOnTheDemoOffersTheEdits(t *testing.T) {
	newUser(t).chat().shows(`Send "edits"`)
}

func TestWatchShowsADiffAndBackgroundWork(t *testing.T) {
	u, m := newUser(t), newModel(t, nil)
	must(u.client(u.serve(m.flags("--auto-approve")...)).Session("s").Send(t.Context(), event.Message{Text: "Go."}))
	watch := u.start("watch", "s")
	replaceNotes(u, m, m.next())
	m.next().call("run_command", serverCommand)
	m.next().answer("It is up.")
	watch.prints(`modified notes\n.*@@.*\n +┆  same\n +┆ -old\n +┆ \+new\n(?s:.*)goes on in the background(?s:.*)turn 1 completed`)
	contains(t, u.ok("inbox", "s"), "1 call in the background")
	contains(t, u.ok("stop", "s"), "No turn was open.", "interrupted", "(in the background)")
	watch.prints(`background work of run_command has ended. It was stopped.*\n +┆ listening`)
}

func TestAnEditorShowsADiffAndBackgroundWork(t *testing.T) {
	u, m, e := inEditor(t, "--auto-approve")
	prompt := e.prompt("Go.")
	replaceNotes(u, m, m.next())
	m.next().call("run_command", serverCommand)
	m.next().answer("It is up.")
	e.stops(prompt, "end_turn")
	e.shows(` same\n-old\n+new\n`)
	e.shows("goes on in the background")
	e.cancel()
	e.shows("The background work of run_command has ended")
}
